#include <Eigen/Dense>
#include <hf/hf.hpp>

#if defined(__AVX2__) || defined(_OPENMP) || defined(HFOPT_VERSION) || defined(FMT_SHARED)
#error "the library's flags have reached its user"
#endif

/// How far the library's fit of a plane is from Eigen's. Both use Eigen's Cholesky factorisation, built for
/// different instruction sets.
double disagreement() {
  const Eigen::MatrixXd inputs = Eigen::MatrixXd::Random(300, 40);
  const Eigen::VectorXd targets = inputs * Eigen::VectorXd::Random(40);
  const Eigen::VectorXd weights = (inputs.transpose() * inputs).llt().solve(inputs.transpose() * targets);

  hf::Network net(hf::make_backend(), hf::mlp({40, 1}), {.dtype = hf::DType::f64});
  hf::train(net, {inputs, targets}, {.weight_decay = 0, .preconditioner = hf::Preconditioner::kronecker});
  return (Eigen::Map<const Eigen::VectorXd>(net.parameters().data(), 40) - weights).norm();
}
