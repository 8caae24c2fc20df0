#pragma once

// Factorisations of square matrices on the host. cpu/ defines them, so that hf/ needs no Eigen.

#include "hf/api/matrix.hpp"

namespace hf {

/// Q of the factorisation QR in which R has a positive diagonal. For a Gaussian matrix it is uniformly
/// distributed over the orthogonal ones.
Matrix orthogonal_factor(const Matrix& square);

/// The largest absolute value of an eigenvalue, to about six digits.
double spectral_radius(const Matrix& square);

/// B, with B B' the positive semidefinite matrix nearest to `square`: its symmetric part, without its
/// negative eigenvalues. It is all NaN if an element is not finite.
Matrix semidefinite_root(const Matrix& square);

}  // namespace hf
