"""The R code of gamr. An editable install finds this directory only if it is a package."""
