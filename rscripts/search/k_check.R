# The random draws of k.check() under seed 0, which depend only on the number of rows. Each function
# returns the state of the generator, from which the next draws continue.

get_rng_state <- function() get(".Random.seed", globalenv())

# The rows that k.check() samples, as indices into the sorted rows before their canonical shuffle.
draw_k_check_rows <- function(n_rows, max_rows) {
  shuffled <- with_seed(0, sample.int(n_rows))
  with_seed(0, {
    rows <- if (n_rows > max_rows) shuffled[sample.int(n_rows, max_rows)] else shuffled
    list(rows = rows, state = get_rng_state())
  })
}

# The concatenated permutations for the next smooth.
draw_k_check_permutations <- function(n_rows, n_permutations, state) {
  with_seed(0, {
    list2env(list(.Random.seed = state), globalenv())
    permutations <- unlist(lapply(rep(n_rows, n_permutations), sample.int))
    list(permutations = permutations, state = get_rng_state())
  })
}
