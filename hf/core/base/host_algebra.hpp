#pragma once

// Factorisations and products of matrices on the host. cpu/ defines them, so that hf/ needs no Eigen.

#include "hf/api/matrix.hpp"

namespace hf {

/// Q of the factorisation QR in which R has a positive diagonal. For a Gaussian matrix it is uniformly
/// distributed over the orthogonal ones.
Matrix orthogonal_factor(const Matrix& square);

/// The largest absolute value of an eigenvalue, to about six digits.
double spectral_radius(const Matrix& square);

/// The matrix with the same eigenvectors, and with each eigenvalue cut down to an absolute value of at
/// most 1.
Matrix with_stable_eigenvalues(const Matrix& square);

/// B, with B B' the positive semidefinite matrix nearest to `square`: its symmetric part, without its
/// negative eigenvalues. It is all NaN if an element is not finite.
Matrix semidefinite_root(const Matrix& square);

/// The lower triangular W with W'W the inverse of the symmetric `square`. It is all NaN unless that is
/// positive definite.
Matrix inverse_cholesky_factor(const Matrix& square);

/// gram += factor * rows' rows
void add_gram_matrix(const Matrix& rows, double factor, Matrix& gram);

/// |W r|^2 for each row r, with W lower triangular.
std::vector<double> squared_row_norms(const Matrix& rows, const Matrix& triangle);

}  // namespace hf
