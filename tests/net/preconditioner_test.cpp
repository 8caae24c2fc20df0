#include <cmath>
#include <numeric>

#include <Eigen/Eigenvalues>

#include "hf/core/backend/transfer.hpp"
#include "hf/solver/precondition/kronecker.hpp"
#include "hf/solver/update/step_solver.hpp"
#include "tests/net/computed.hpp"
#include "tests/net/recurrent_nets.hpp"

namespace hf::test {
namespace {

Matrix times(const Matrix& a, const Matrix& b) {
  Matrix product(a.rows(), b.cols());
  kernels::matmul(make_backend({.device = Device::cpu}), a, b, product);
  return product;
}

Matrix shifted(Matrix square, double shift) {
  for (Index k = 0; k < square.rows(); ++k) square(k, k) += shift;
  return square;
}

double distance_from_identity(const Matrix& square) {
  return relative_distance(square, shifted(Matrix(square.rows(), square.rows()), 1));
}

std::unique_ptr<ApproximateInverse> prepared(const Network& net, Computed& computed, Preconditioner kind,
                                             double shift) {
  const ProblemShape shape = computed.objective().shape();
  auto inverse =
      make_preconditioner({state_of(net).backend, state_of(net).parameters}, computed.linearization, shape,
                          resolve(shape, {.weight_decay = 0, .preconditioner = kind}));
  inverse->prepare(1, shift);
  return inverse;
}

/// The mean over the sample's cases of (g'v)^2, with the part of v that lies in one matrix.
double sampled_form(Backend& device, const MatrixSample& sample, const WeightMatrix& matrix, const Tensor& v,
                    Index cases) {
  const Buffer changes = Buffer::like(device, sample.deltas);
  device.run(op::MatMul{sample.inputs, matrix.weights(v), changes, false, true});
  if (matrix.bias_first) device.run(op::AddBias{changes, matrix.bias(v)});
  device.run(op::Multiply{changes, sample.deltas, changes});
  const Matrix terms = to_matrix(device, changes);
  const Index of_case = terms.rows() * terms.cols() / cases;
  double total = 0;
  for (const double* first = terms.begin(); first != terms.end(); first += of_case)
    total += std::pow(std::accumulate(first, first + of_case, 0.0), 2);
  return total / static_cast<double>(cases);
}

void check_sample(const Network& net, const Dataset& data) {
  constexpr Index cases = 6000;  // The estimate's standard deviation is then below 2%.
  const NetworkState& state = state_of(net);
  Computed computed(net, data);
  const std::vector<WeightMatrix> matrices = computed.objective().shape().matrices;
  const auto sampler = computed.linearization.make_sampler(cases);
  const std::vector<MatrixSample> sample = sampler->draw(state.parameters, 0, 1);
  REQUIRE(sample.size() == matrices.size());
  Vectors vectors(state.backend);
  double covered = 0;
  for (std::size_t k = 0; k < sample.size(); ++k) {
    CAPTURE(k);
    const Buffer v = state.layout.make_vector(state.backend), product = Buffer::like(state.backend, v);
    state.backend.run(op::Copy{matrices[k].weights(state.parameters), matrices[k].weights(v)});
    if (matrices[k].bias_first)
      state.backend.run(op::Copy{matrices[k].bias(state.parameters), matrices[k].bias(v)});
    covered += vectors.squared_norm(v);
    computed.linearization.curvature->apply(v, product);
    CHECK(sampled_form(state.backend, sample[k], matrices[k], v, cases) ==
          near(vectors.dot(v, product), 0.08));
  }
  CHECK(covered == near(vectors.squared_norm(state.parameters), 1e-12));
}

}  // namespace

TEST_CASE("the sampled rows are a square root of the curvature, for every loss and layer") {
  const Matrix inputs = random_matrix(4, 2, 1), gappy{{0, 1}, {NAN, 1}, {1, 0.5}, {0, NAN}};
  const Vector weights{4, 0.25, 0, 1};
  for (const Loss& loss : {squared_loss(), logistic_loss()})
    check_sample(random_net(mlp({2, 5, 2}, tanh(), loss)), {inputs, gappy, weights});
  check_sample(random_net(mlp({2, 5, 3}, tanh(), softmax_loss())),
               {inputs, Vector{0, 2, 1, ignore_label}, weights});
  check_sample(random_net(mixed_stack()),
               {.inputs = random_matrix(9, 2, 1), .targets = random_matrix(9, 2, 2), .steps = 3});
}

TEST_CASE("with every row of one output, the low-rank preconditioner is the exact inverse") {
  const Vector targets{0, 1, NAN, 1, 0, 0.5, 1}, weights{1, 2, 1, 0.5, 0, 1, 3};
  for_both_types([&](DType dtype) {
    for (const Loss& loss : {squared_loss(), logistic_loss()}) {
      const Network net = random_net(mlp({3, 5, 2, 1}, tanh(), loss), dtype);
      Computed computed(net, {random_matrix(7, 3, 1), targets, weights});
      const double shift = dtype == DType::f32 ? 1e-3 : 1e-9;
      const Matrix inverse = computed.matrix_of(*prepared(net, computed, Preconditioner::low_rank, shift));
      CHECK(distance_from_identity(times(inverse, shifted(computed.curvature(), shift))) <
            (dtype == DType::f32 ? 1e-3 : 1e-5));
    }
  });
}

TEST_CASE("so it is with several outputs, and with more rows than parameters") {
  for (const Index cases : {6, 30}) {
    for (const Preconditioner kind : {Preconditioner::low_rank, Preconditioner::cholesky}) {
      INFO(cases, " cases, ", to_string(kind));
      const Network net = random_net(mlp({3, 5, 3}, Activation::named("silu")));
      Computed computed(net, {random_matrix(cases, 3, 1), random_matrix(cases, 3, 2)});
      const Matrix inverse = computed.matrix_of(*prepared(net, computed, kind, 1e-7));
      CHECK(distance_from_identity(times(inverse, shifted(computed.curvature(), 1e-7))) < 1e-5);
    }
  }
}

TEST_CASE("the curvature on the span of a few rows is the whole one, if its rank is no higher") {
  // A linear net of 5 inputs has 6 directions, however wide it is.
  constexpr double shift = 1e-6;
  const Network net = random_net(mlp({5, 60, 1}, linear()));
  Computed computed(net, {random_matrix(1000, 5, 1), random_matrix(1000, 1, 2)});
  const ProblemShape shape = computed.objective().shape();
  const auto on_span =
      make_preconditioner({state_of(net).backend, state_of(net).parameters}, computed.linearization, shape,
                          {.preconditioner = Preconditioner::low_rank, .sketches = {{1000, 20}}});
  on_span->prepare(1, shift);
  const Matrix inverse = computed.matrix_of(*on_span);
  CHECK(distance_from_identity(times(inverse, shifted(computed.curvature(), shift))) < 1e-2);
}

TEST_CASE("the Kronecker preconditioner splits the shift between its factors by their mean diagonals") {
  // With one linear output every delta is 1 or -1, so S = 1 and A is the curvature. It shifts them four times
  // as far as the system.
  const Network net = random_net(mlp({5, 1}));
  Matrix inputs = random_matrix(20, 5, 1);
  for (double& input : inputs) input *= 3;
  Computed computed(net, {inputs, random_matrix(20, 1, 2)});
  const Matrix curvature = computed.curvature();
  double mean = 0;
  for (Index k = 0; k < 6; ++k) mean += curvature(k, k) / 6;
  Matrix expected = shifted(curvature, std::sqrt(0.3 * mean));
  for (double& entry : expected) entry *= 1 + std::sqrt(0.3 / mean);
  CHECK(distance_from_identity(times(
            computed.matrix_of(*prepared(net, computed, Preconditioner::kronecker, 0.3 / 4)), expected)) <
        1e-12);
}

TEST_CASE("the Kronecker preconditioner inverts a layer whose curvature is such a product") {
  // Without activations the deltas are the same in every case. S has rank 1, so G M^-1 G = G is all that can
  // hold.
  const Network net = random_net(mlp({3, 6, 1}, linear()));
  Computed computed(net, {random_matrix(20, 3, 1), random_matrix(20, 1, 2)});
  Matrix first_layer = computed.curvature();
  for (Index row = 0; row < first_layer.rows(); ++row) {
    for (Index col = 0; col < first_layer.cols(); ++col)
      first_layer(row, col) *= std::max(row, col) < 24 ? 1 : 0;
  }
  const Matrix inverse = computed.matrix_of(*prepared(net, computed, Preconditioner::kronecker, 1e-12));
  CHECK(relative_distance(times(first_layer, times(inverse, first_layer)), first_layer) < 1e-4);
}

TEST_CASE("the sketch of a recurrent net's curvature leaves CG a condition number in the tens") {
  constexpr Index steps = 8, cases = 300;
  constexpr double shift = 1e-9;
  const Network net = random_net(rnn({2, 4, 1}, Cell::elman));
  Computed computed(net, {.inputs = random_matrix(cases * steps, 2, 1),
                          .targets = random_matrix(cases * steps, 1, 2),
                          .steps = steps});
  const auto condition_with = [&](Preconditioner kind) {
    const Matrix product = times(computed.matrix_of(*prepared(net, computed, kind, shift)),
                                 shifted(computed.curvature(), shift));
    const Eigen::VectorXd sizes =
        Eigen::Map<const Eigen::MatrixXd>(product.data(), product.rows(), product.cols())
            .eigenvalues()
            .cwiseAbs();
    return sizes.maxCoeff() / sizes.minCoeff();
  };
  CHECK(condition_with(Preconditioner::cholesky) < 200);
  CHECK(condition_with(Preconditioner::kronecker) > 1000);
}

TEST_CASE("for every kind of layer it is symmetric and positive, and writes nothing but parameters") {
  const Network net = random_net(mixed_stack());
  const NetworkState& state = state_of(net);
  Computed computed(net, {.inputs = random_matrix(12, 2, 1), .targets = random_matrix(12, 2, 2), .steps = 4});
  const auto inverse = prepared(net, computed, Preconditioner::kronecker, 0.01);
  const Matrix matrix = computed.matrix_of(*inverse);
  CHECK(relative_distance(matrix, transposed(ConstView(matrix))) < 1e-12);
  const Buffer root(state.backend, DType::f64, matrix.rows(), matrix.cols());
  copy_in(state.backend, matrix, root);
  state.backend.run(op::InverseCholesky{root, root});
  CHECK(std::isfinite(Vectors(state.backend).squared_norm(root)));

  const Buffer product = state.layout.make_vector(state.backend);
  inverse->apply(state.parameters, product);
  const Vector flat = state.layout.read(state.backend, product);
  CHECK(Vectors(state.backend).squared_norm(product) ==
        near(std::inner_product(flat.begin(), flat.end(), flat.begin(), 0.0), 1e-12));
}

TEST_CASE("a Kronecker factor beyond its budget keeps blocks of its running average") {
  const BackendHandle handle = backend();
  Backend& device = inside(handle);
  KroneckerFactor factor(device, DType::f64, 20, 160);
  const Buffer rows(device, DType::f64, 30, 20);
  Matrix expected(20, 20);
  for (const double kept : {0.0, 0.7}) {
    const Matrix values = random_matrix(30, 20, kept > 0 ? 1 : 2);
    copy_in(device, values, rows);
    factor.blend(rows, 0.1, kept);
    Matrix moments(20, 20);
    kernels::matmul(handle, values, values, moments, {.transpose_a = true});
    for (Index row = 0; row < 20; ++row) {
      for (Index col = 0; col < 20; ++col)
        expected(row, col) =
            kept * expected(row, col) + (row / 8 == col / 8 ? (1 - kept) * 0.1 * moments(row, col) : 0);
    }
  }
  factor.invert(0.5);
  REQUIRE(factor.blocks().size() == 3);
  Matrix root(20, 20);
  for (const Block& block : factor.blocks())
    copy_out(device, block.of(factor.inverse_roots()),
             {&root(block.first_row, block.first_row), block.rows, block.rows, 20});
  Matrix inverse(20, 20);
  kernels::matmul(handle, root, root, inverse, {.transpose_a = true});
  CHECK(distance_from_identity(times(inverse, shifted(expected, 0.5))) < 1e-12);
}

TEST_CASE("either preconditioner reaches a precise fit in a fraction of the products") {
  const Matrix inputs = random_matrix(200, 2, 1);
  Matrix targets(200, 1);
  for (Index row = 0; row < 200; ++row)
    targets(row, 0) = std::sin(inputs(row, 0)) * std::tanh(inputs(row, 1));
  const auto products = [&](Preconditioner kind) {
    Network net(backend(), mlp({2, 10, 10, 1}), {.dtype = DType::f64});
    const Summary summary =
        train(net, {inputs, targets},
              {.max_updates = 500, .target_loss = 1e-6, .weight_decay = 0, .preconditioner = kind});
    CHECK(summary.stop == StopReason::target_loss);
    CHECK(summary.preconditioner == kind);
    return summary.products;
  };
  const Index plain = products(Preconditioner::none);
  CHECK(2 * products(Preconditioner::kronecker) < plain);
  CHECK(8 * products(Preconditioner::low_rank) < plain);
}

TEST_CASE("singular moments do not stop training") {
  // The inputs are copies of one column, the net's deltas start at 0, and there are more weights than rows.
  Matrix inputs(24, 30);
  Vector targets(24);
  for (Index row = 0; row < 24; ++row) {
    std::fill_n(&inputs(row, 0), 30, 100 + static_cast<double>(row));
    targets[row] = static_cast<double>(row) / 24;
  }
  for (const Preconditioner kind : {Preconditioner::kronecker, Preconditioner::low_rank}) {
    CAPTURE(to_string(kind));
    Network net(backend(), mlp({30, 8, 1}, linear()));
    Vector start = net.parameters();
    std::fill_n(start.begin() + net.weight_range(1).first, 8, 0);
    net.set_parameters(start);
    const Summary summary = train(net, {inputs, targets}, {.preconditioner = kind});
    CHECK(summary.loss < 1e-6);
  }
}

TEST_CASE("the automatic choice follows the problem's sizes" * doctest::test_suite("host")) {
  const auto choice = [](Index width, Index cases, Index outputs, bool squared, bool recurrent = false,
                         double decay = 0) {
    const ProblemShape shape{.matrices = {{0, width, width, width, 0}},
                             .cases = cases,
                             .steps = recurrent ? 20 : 1,
                             .outputs = outputs,
                             .is_recurrent = recurrent,
                             .has_squared_loss = squared};
    return resolve(shape, {.weight_decay = decay, .curvature_batch = cases}).preconditioner;
  };
  CHECK(choice(40, 4096, 1, true) == Preconditioner::low_rank);
  CHECK(choice(3000, 38, 3, false) == Preconditioner::low_rank);
  CHECK(choice(40, 4096, 10, false) == Preconditioner::kronecker);
  CHECK(choice(1000, 15000, 1, true) == Preconditioner::kronecker);
  CHECK(choice(40, 10, 1, true, true) == Preconditioner::kronecker);
  CHECK(choice(40, 4096, 1, true, false, 1e-4) == Preconditioner::kronecker);
  CHECK(resolve({}, {}).preconditioner == Preconditioner::none);

  const SolverSettings classic = resolve({}, {.method = Method::classic});
  CHECK(classic.preconditioner == Preconditioner::diagonal);
  CHECK(std::tuple{classic.cg.max_steps, classic.cg.warm_start, classic.cg.backtracking,
                   classic.damping_rule.lower} == std::tuple{250, 0.95, true, 2.0 / 3});

  const ProblemShape sequences{{{0, 4, 4, 4}}, 10, 5}, many{{{0, 4, 4, 4}}, 400'000};
  check_rejected([&] { resolve(sequences, {.preconditioner = Preconditioner::low_rank}); },
                 {"feed-forward", "kronecker"});
  check_rejected([&] { resolve({}, {.preconditioner = Preconditioner::kronecker}); }, {"weight matrices"});
  check_rejected(
      [&] { resolve(many, {.preconditioner = Preconditioner::low_rank, .preconditioner_batch = 50'000}); },
      {"preconditioner_batch", "50000"});
}

}  // namespace hf::test
