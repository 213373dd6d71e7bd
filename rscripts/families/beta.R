# Cheaper derivatives of the deviance of betar().

# The function `Dd` of `family`. That of betar() spends half of its time on polygamma functions that
# only a higher `level` reads, so they are omitted.
get_fast_derivatives <- function(family) {
  if (!is_beta_family(family)) {
    return(family$Dd)
  }
  function(y, mu, theta, wt, level = 0) {
    compute_polygamma <- function(x, deriv) if (deriv <= level + 1) psigamma(x, deriv)
    override_symbols(family$Dd, list(psigamma = compute_polygamma))(y, mu, theta, wt, level)
  }
}
