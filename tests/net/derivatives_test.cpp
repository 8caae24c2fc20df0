#include <array>

#include "hf/core/backend/factories.hpp"
#include "tests/net/computed.hpp"
#include "tests/net/reference_net.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

/// One case's loss, and its gradient and Hessian with respect to the outputs z, from the textbook formulas.
struct Head {
  double loss = 0;
  Vector gradient;
  Matrix hessian;

  Head(const Loss& kind, const Vector& z, Vector t)
      : gradient(z.size()), hessian(std::ssize(z), std::ssize(z)) {
    double total = 0, mass = 0;
    for (Index i = 0; i < std::ssize(z); ++i) {
      total += std::exp(z[i]);
      mass += std::isnan(t[i]) ? 0 : t[i];
    }
    for (Index i = 0; i < std::ssize(z); ++i) {
      if (kind == softmax_loss()) {
        const double p = std::exp(z[i]) / total, target = std::isnan(t[i]) ? 0 : t[i];
        loss -= target * std::log(p);
        gradient[i] = mass * p - target;
        for (Index j = 0; j < std::ssize(z); ++j)
          hessian(i, j) = mass * p * ((i == j ? 1 : 0) - std::exp(z[j]) / total);
      } else if (!std::isnan(t[i])) {
        const bool squared = kind == squared_loss();
        const double y = squared ? z[i] : 1 / (1 + std::exp(-z[i]));
        loss += squared ? std::pow(y - t[i], 2) / 2 : -t[i] * std::log(y) - (1 - t[i]) * std::log(1 - y);
        gradient[i] = y - t[i];
        hessian(i, i) = squared ? 1 : y * (1 - y);
      }
    }
  }
};

Matrix explicit_jacobian(const Network& net, const double* input) {
  const Vector flat = net.parameters();
  Matrix jacobian(net.architecture().layers.back().width, std::ssize(flat));
  for (Index k = 0; k < jacobian.cols(); ++k) {
    std::vector<std::complex<double>> nudged(flat.begin(), flat.end());
    nudged[k].imag(1e-30);
    const auto outputs = reference_outputs(net.architecture(), nudged, input);
    for (Index i = 0; i < jacobian.rows(); ++i) jacobian(i, k) = outputs[i].imag() / 1e-30;
  }
  return jacobian;
}

struct Expected {
  double loss = 0;
  Vector gradient, squares;
  Matrix curvature;

  Expected(const Network& net, const Matrix& inputs, const Matrix& targets, const Vector& weights)
      : gradient(net.parameter_count()),
        squares(gradient),
        curvature(net.parameter_count(), net.parameter_count()) {
    const auto cases = static_cast<double>(inputs.rows());
    for (Index row = 0; row < inputs.rows(); ++row) {
      const double *input = inputs.data() + row * inputs.cols(),
                   *target = targets.data() + row * targets.cols();
      const Head head(net.architecture().loss, reference_outputs(net.architecture(), net.parameters(), input),
                      {target, target + targets.cols()});
      loss += weights[row] * head.loss / cases;
      add_case(explicit_jacobian(net, input), head, weights[row], cases);
    }
  }

  void add_case(const Matrix& jacobian, const Head& head, double weight, double cases) {
    for (Index k = 0; k < jacobian.cols(); ++k) {
      double own = 0;
      for (Index i = 0; i < jacobian.rows(); ++i) {
        own += weight * jacobian(i, k) * head.gradient[i];
        for (Index j = 0; j < jacobian.rows(); ++j) {
          for (Index l = 0; l < jacobian.cols(); ++l)
            curvature(k, l) += weight * jacobian(i, k) * head.hessian(i, j) * jacobian(j, l) / cases;
        }
      }
      gradient[k] += own / cases;
      squares[k] += own * own / cases;
    }
  }
};

/// Every activation, and biases that are not zero.
Network mixed_net(const Loss& loss, DType dtype, const BackendHandle& handle = backend()) {
  const Layer last{3, loss == squared_loss() ? tanh() : linear()};
  Network net(handle,
              {2, {{5, tanh()}, {3, relu()}, {2, linear()}, {3, logistic()}, {1, exponential()}, last}, loss},
              {.dtype = dtype});
  Matrix weights = random_matrix(1, net.parameter_count(), 5);
  for (double& weight : weights) weight *= 0.7;
  net.set_parameters({weights.begin(), weights.end()});
  return net;
}

const Matrix gappy_targets{{0.1, 0.2, 0.7}, {1, 0, 0},     {NAN, 0.5, 0.25}, {NAN, NAN, NAN},
                           {0, 0, 1},       {0.3, NAN, 0}, {0, 1, 0}};
const Vector uneven_weights{1, 2, 0.5, 1, 0, 3, 1};

void check_against_jacobian(const Network& net, const Dataset& data, const Expected& expected) {
  const double tolerance = net.dtype() == DType::f32 ? 2e-5 : 1e-12;
  for (const Index chunk_size : {7, 3}) {
    Computed computed(net, data, {.chunk_size = chunk_size});
    CHECK(computed.loss == near(expected.loss, tolerance));
    CHECK(relative_distance(computed.gradient, expected.gradient) < tolerance);
    CHECK(relative_distance(computed.squares, expected.squares) < tolerance);
    CHECK(relative_distance(computed.curvature(), expected.curvature) < tolerance);
  }
}

}  // namespace

TEST_CASE("loss, gradient, squared gradients and curvature agree with an explicit Jacobian") {
  const Matrix inputs = random_matrix(7, 2, 1);
  for_both_types([&](DType dtype) {
    for (const Loss& loss : {squared_loss(), logistic_loss(), softmax_loss()}) {
      INFO(std::string(loss.name()));
      const Network net = mixed_net(loss, dtype);
      check_against_jacobian(net, {inputs, gappy_targets, uneven_weights},
                             Expected(net, inputs, gappy_targets, uneven_weights));
    }
    const Network net = mixed_net(softmax_loss(), dtype);
    const Matrix one_hot{{0, 0, 1}, {1, 0, 0}, {0, 0, 0}, {0, 1, 0}, {0, 0, 1}, {0, 0, 0}, {0, 1, 0}};
    const Vector labels{2, 0, ignore_label, 1, 2, NAN, 1};
    check_against_jacobian(net, {inputs, labels, uneven_weights},
                           Expected(net, inputs, one_hot, uneven_weights));
  });
}

TEST_CASE("gradient and curvature agree with finite differences") {
  for (const Loss& loss : {squared_loss(), logistic_loss(), softmax_loss()}) {
    const DerivativeCheck check = check_derivatives(mixed_net(loss, DType::f32),
                                                    {random_matrix(7, 2, 1), gappy_targets, uneven_weights});
    CHECK_MESSAGE(check.passed, check.report);
    check_contains(check.report, {"layers.0.weight", "layers.5.bias"});
  }
}

TEST_CASE("the finite-difference check notices a wrong gradient or a wrong curvature") {
  /// Multiplies the matrix of one kind of operation by 1.01.
  class Biased : public BackendWrapper {
   public:
    explicit Biased(bool in_curvature) : BackendWrapper(make_cpu_backend(1)), in_curvature_(in_curvature) {}
    bool fuses(const Op& op) const override { return name_of(op) == "activate"; }

   protected:
    void execute(const Op& op) override {
      inner().run(op);
      const auto* sum = std::get_if<op::ColumnSum>(&op);
      const auto* tangent = std::get_if<op::AddBias>(&op);
      if (sum != nullptr && !in_curvature_) inner().run(op::Scale{sum->out, Tensor(sum->out), 1.01});
      if (tangent != nullptr && in_curvature_) inner().run(op::Scale{tangent->matrix, tangent->matrix, 1.01});
    }

   private:
    bool in_curvature_;
  };
  for (const bool in_curvature : {false, true}) {
    const Network net = mixed_net(squared_loss(), DType::f64,
                                  BackendAccess::wrap(std::make_shared<Biased>(in_curvature), {}));
    const DerivativeCheck check = check_derivatives(net, {random_matrix(7, 2, 1), gappy_targets});
    CHECK_FALSE(check.passed);
    CHECK((check.gradient_error > 1e-3) == !in_curvature);
    CHECK(check.curvature_error > 1e-3);
    check_contains(check.report, {"FAILED"});
  }
}

TEST_CASE("the curvature of a line through three points") {
  const Network net(backend(), mlp({1, 1}), {.dtype = DType::f64});
  CHECK(relative_distance(Computed(net, {Vector{1, 2, 3}, Vector{5, 7, 9}}).curvature(),
                          Matrix{{14.0 / 3, 2}, {2, 1}}) < 1e-15);
}

TEST_CASE("a case whose target is NaN adds nothing to the curvature") {
  const Network one(backend(), mlp({1, 1})), two(backend(), mlp({1, 2}));
  CHECK(Computed(one, {Vector{1, 100}, Vector{1, NAN}}).curvature()(0, 0) == 0.5);
  const Matrix curvature = Computed(two, {Vector{1, 100}, Matrix{{1, 1}, {NAN, 1}}}).curvature();
  CHECK(curvature(0, 0) == 0.5);
  CHECK(curvature(1, 1) == 5000.5);
}

TEST_CASE("softmax curvature is taken at the logits, whatever the label") {
  Network net(backend(), mlp({1, 2}, tanh(), softmax_loss()), {.dtype = DType::f64});
  net.set_parameters({0, 0, std::log(0.9), std::log(0.1)});
  for (const int label : {0, 1}) {
    const Matrix curvature = Computed(net, {Vector{1}, std::array{label}}).curvature();
    CHECK(curvature(2, 2) == near(0.09, 1e-13));
    CHECK(curvature(3, 3) == near(0.09, 1e-13));
    CHECK(curvature(2, 3) == near(-0.09, 1e-13));
  }
}

TEST_CASE("for an affine layer over time steps, in unequal chunks, the curvature is the Hessian") {
  constexpr Index cases = 5, steps = 4;
  const Matrix inputs = random_matrix(cases * steps, 2, 1), targets = random_matrix(cases * steps, 3, 2);
  const std::array lengths{4, 2, 4, 0, 3};
  const Dataset data{.inputs = inputs, .targets = targets, .steps = steps, .lengths = lengths};
  Network net(backend(), mlp({2, 3}), {.dtype = DType::f64});
  const Matrix curvature = Computed(net, data, {.chunk_size = 2}).curvature();

  const Vector start = net.parameters();
  const auto loss_at = [&](Index i, double along_i, Index j, double along_j) {
    Vector moved = start;
    moved[i] += along_i;
    moved[j] += along_j;
    net.set_parameters(moved);
    return mean_loss(net, data);
  };
  Matrix hessian(9, 9);
  for (Index i = 0; i < 9; ++i) {
    for (Index j = 0; j < 9; ++j)
      hessian(i, j) =
          (loss_at(i, 1, j, 1) - loss_at(i, 1, j, -1) - loss_at(i, -1, j, 1) + loss_at(i, -1, j, -1)) / 4;
  }
  CHECK(relative_distance(curvature, hessian) < 1e-12);
  // A bias sees every step that counts, and the loss is divided by the cases.
  CHECK(curvature(8, 8) == near(13.0 / cases, 1e-14));
}

}  // namespace hf::test
