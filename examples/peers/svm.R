# R's e1071 and kernlab. From this folder:
#   tubefit conformance --command 'Rscript svm.R e1071'
# A second argument replaces the package's stopping tolerance.

arguments <- commandArgs(trailingOnly = TRUE)
tolerance <- if (length(arguments) > 1) as.numeric(arguments[2]) else 1e-3
problem <- jsonlite::fromJSON(file("stdin"))$problem
kernel <- problem$kernel
X <- problem$X
y <- as.numeric(problem$y)
is_nu <- problem$model == "nu-svr"
nu <- if (is_nu) problem$nu else 0.5
epsilon <- if (is_nu) 0 else problem$epsilon

reply <- function(...) {
  cat(jsonlite::toJSON(list(...), auto_unbox = TRUE, digits = I(17)))
  quit()
}
answer <- function(rows, values, intercept) {
  reply(coef = I(replace(numeric(length(y)), rows, values)), intercept = intercept)
}

if (!problem$model %in% c("epsilon-svr", "nu-svr") || any(problem$sample_weight != 1)) {
  reply(unsupported = "only epsilon-svr and nu-svr, without weights")
}
if (kernel$name == "elm") { # A linear kernel on the hidden layer's outputs.
  z <- sweep(X %*% kernel$weights, 2, kernel$biases, "+")
  X <- switch(kernel$activation, sigmoid = plogis(z), sin = sin(z), exp = exp(-z), hardlim = 1 * (z >= 0))
  kernel$name <- "linear"
}

# Both packages standardise X and y unless told not to, which is another problem.
if (arguments[1] == "e1071") {
  if (kernel$name == "precomputed") reply(unsupported = "no precomputed kernel")
  settings <- list(X, y, scale = FALSE, fitted = FALSE, tolerance = tolerance,
    type = if (is_nu) "nu-regression" else "eps-regression", cost = problem$C, nu = nu, epsilon = epsilon,
    kernel = if (kernel$name == "gaussian") "radial" else kernel$name)
  model <- do.call(e1071::svm, c(settings, kernel[intersect(names(kernel), c("gamma", "degree", "coef0"))]))
  answer(model$index[seq_len(model$tot.nSV)], as.numeric(model$coefs), -model$rho)
} else {
  settings <- list(y = y, scaled = FALSE, fit = FALSE, tol = tolerance,
    type = if (is_nu) "nu-svr" else "eps-svr", C = problem$C, nu = nu, epsilon = epsilon)
  inputs <- switch(kernel$name,
    linear = list(X, kernel = kernlab::vanilladot()),
    gaussian = list(X, kernel = kernlab::rbfdot(kernel$gamma)),
    polynomial = list(X, kernel = kernlab::polydot(kernel$degree, kernel$gamma, kernel$coef0)),
    precomputed = list(kernlab::as.kernelMatrix(X)))
  model <- do.call(kernlab::ksvm, c(inputs, settings))
  answer(model@alphaindex, model@coef, -model@b)
}
