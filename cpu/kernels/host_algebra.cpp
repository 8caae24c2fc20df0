#include "hf/core/base/host_algebra.hpp"

#include <cmath>

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace hf {
namespace {

/// Eigen's matrices are stored by columns, so it sees one of ours transposed.
auto by_columns(const Matrix& matrix) {
  return Eigen::MatrixXd::Map(matrix.data(), matrix.cols(), matrix.rows());
}
auto by_columns(Matrix& matrix) { return Eigen::MatrixXd::Map(matrix.data(), matrix.cols(), matrix.rows()); }

}  // namespace

Matrix orthogonal_factor(const Matrix& square) {
  const Index n = square.rows();
  const Eigen::HouseholderQR<Eigen::MatrixXd> qr(by_columns(square).transpose());
  const Eigen::MatrixXd q = qr.householderQ();
  Matrix result(n, n);
  for (Index col = 0; col < n; ++col) {
    for (Index row = 0; row < n; ++row)
      result(row, col) = qr.matrixQR()(col, col) < 0 ? -q(row, col) : q(row, col);
  }
  return result;
}

// Gelfand's formula: the radius is the limit of |A^k|^(1/k). Squaring reaches k = 2^26 sooner than an
// eigensolver ends, and unlike the power method it does not mind complex pairs.
double spectral_radius(const Matrix& square) {
  Eigen::MatrixXd power = by_columns(square);
  double log_radius = 0;
  for (int squarings = 0; squarings <= 26; ++squarings) {
    const double norm = power.norm();
    if (norm == 0) return 0;
    log_radius += std::ldexp(std::log(norm), -squarings);
    power /= norm;
    power = power * power;
  }
  return std::exp(log_radius);
}

Matrix with_stable_eigenvalues(const Matrix& square) {
  const Eigen::EigenSolver<Eigen::MatrixXd> eigen(by_columns(square));
  const Eigen::MatrixXd& vectors = eigen.pseudoEigenvectors();
  // A complex pair is a block of two rows, each of which has the pair's absolute value as its norm.
  Eigen::MatrixXd blocks = eigen.pseudoEigenvalueMatrix();
  for (auto row : blocks.rowwise()) row /= std::max(row.norm(), 1.0);
  Matrix stable(square.rows(), square.rows());
  by_columns(stable) = vectors * blocks *
                       vectors.householderQr().solve(Eigen::MatrixXd::Identity(square.rows(), square.rows()));
  return stable;
}

Matrix semidefinite_root(const Matrix& square) {
  const Index n = square.rows();
  const auto given = by_columns(square);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> eigen((given + given.transpose()) / 2);
  Matrix root(n, n);
  by_columns(root) =
      eigen.eigenvalues().cwiseMax(0).cwiseSqrt().asDiagonal() * eigen.eigenvectors().transpose();
  if (!given.allFinite()) by_columns(root).fill(NAN);
  return root;
}

Matrix inverse_cholesky_factor(const Matrix& square) {
  const Eigen::LLT<Eigen::MatrixXd> cholesky(by_columns(square));
  Matrix inverse(square.rows(), square.rows());
  by_columns(inverse) = cholesky.matrixU().solve(Eigen::MatrixXd::Identity(square.rows(), square.rows()));
  if (cholesky.info() != Eigen::Success) by_columns(inverse).fill(NAN);
  return inverse;
}

void add_gram_matrix(const Matrix& rows, double factor, Matrix& gram) {
  by_columns(gram).noalias() += factor * by_columns(rows) * by_columns(rows).transpose();
}

std::vector<double> squared_row_norms(const Matrix& rows, const Matrix& triangle) {
  const Eigen::MatrixXd products =
      by_columns(triangle).transpose().triangularView<Eigen::Lower>() * by_columns(rows);
  const Eigen::RowVectorXd norms = products.colwise().squaredNorm();
  return {norms.begin(), norms.end()};
}

}  // namespace hf
