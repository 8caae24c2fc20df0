#include "hf/core/base/host_algebra.hpp"

#include <cmath>

#include <Eigen/Eigenvalues>
#include <Eigen/QR>

namespace hf {

Matrix orthogonal_factor(const Matrix& square) {
  const Index n = square.rows();
  const Eigen::HouseholderQR<Eigen::MatrixXd> qr(Eigen::MatrixXd::Map(square.data(), n, n).transpose());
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
  Eigen::MatrixXd power = Eigen::MatrixXd::Map(square.data(), square.rows(), square.rows());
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

Matrix semidefinite_root(const Matrix& square) {
  const Index n = square.rows();
  const auto given = Eigen::MatrixXd::Map(square.data(), n, n);
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> eigen((given + given.transpose()) / 2);
  Matrix root(n, n);
  auto transposed = Eigen::MatrixXd::Map(root.data(), n, n);
  transposed = eigen.eigenvalues().cwiseMax(0).cwiseSqrt().asDiagonal() * eigen.eigenvectors().transpose();
  if (!given.allFinite()) transposed.fill(NAN);
  return root;
}

}  // namespace hf
