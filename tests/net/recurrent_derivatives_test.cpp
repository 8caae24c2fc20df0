#include <cmath>

#include "tests/net/computed.hpp"
#include "tests/net/recurrent_nets.hpp"
#include "tests/net/reference_rnn.hpp"

namespace hf::test {
namespace {

constexpr double nudge = 1e-30;

/// Sequences for a net with squared loss.
struct Problem {
  Problem(const Network& net, Index case_count, Index step_count)
      : cases(case_count),
        steps(step_count),
        inputs(random_matrix(cases * steps, net.architecture().inputs, 1)),
        targets(random_matrix(cases * steps, net.architecture().layers.back().width, 2)),
        lengths(cases, steps) {}

  Dataset data() const {
    return {
        inputs, targets, {}, steps, lengths, warm_up, states.rows() > 0 ? ConstView(states) : ConstView()};
  }

  Index cases, steps;
  Matrix inputs, targets, states{};
  std::vector<Index> lengths;
  Index warm_up = 0;
};

/// From explicit Jacobians of the outputs and of the hidden states.
struct ExpectedInTime {
  ExpectedInTime(const Network& net, const Problem& problem, Index truncation)
      : size(net.parameter_count()),
        per_case(1 / static_cast<double>(problem.cases)),
        gradient(size),
        curvature(size, size),
        structural(size, size) {
    const Vector flat = net.parameters();
    for (Index k = 0; k < problem.cases; ++k) {
      std::vector<ReferenceRun> runs;
      for (Index i = 0; i < size; ++i) {
        Values nudged(flat.begin(), flat.end());
        nudged[i].imag(nudge);
        runs.push_back(reference_run(
            net.architecture(), nudged, problem.inputs.data() + k * problem.steps * problem.inputs.cols(),
            problem.lengths[k],
            problem.states.rows() > 0 ? problem.states.data() + k * problem.states.cols() : nullptr,
            truncation));
      }
      for (Index t = problem.warm_up; t < problem.lengths[k]; ++t) {
        for (Index j = 0; j < problem.targets.cols(); ++j) {
          const double error = runs[0].outputs[t][j].real() - problem.targets(k * problem.steps + t, j);
          if (!std::isnan(error))
            add_output(error, [&](Index i) { return runs[i].outputs[t][j].imag() / nudge; });
        }
      }
      for (std::size_t j = 0; j < runs[0].hidden.size(); ++j) {
        add_outer_product(structural, [&](Index i) { return runs[i].hidden[j].imag() / nudge; });
      }
    }
  }

  template <class Slope>
  void add_output(double error, Slope slope) {
    loss += per_case * error * error / 2;
    for (Index i = 0; i < size; ++i) gradient[i] += per_case * error * slope(i);
    add_outer_product(curvature, slope);
  }

  template <class Slope>
  void add_outer_product(Matrix& sum, Slope slope) const {
    for (Index i = 0; i < size; ++i) {
      for (Index j = 0; j < size; ++j) sum(i, j) += per_case * slope(i) * slope(j);
    }
  }

  Index size;
  double per_case;
  double loss = 0;
  Vector gradient;
  Matrix curvature, structural;
};

/// Equality with a sum of outer products also shows the curvature to be symmetric and positive semidefinite.
void check_exact(const Network& net, const Problem& problem, const TrainOptions& options = {}) {
  constexpr double damping = 3;
  const double tolerance = net.dtype() == DType::f64 ? 1e-12 : 1e-5;
  ExpectedInTime expected(net, problem, options.truncation);
  Computed computed(net, problem.data(), options);
  CHECK(computed.loss == near(expected.loss, tolerance));
  CHECK(relative_distance(computed.gradient, expected.gradient) < tolerance);
  CHECK(kernels::norm(net.backend(), computed.gradient) > 1e-3);

  if (DampingMetric* metric = computed.linearization.metric) metric->set_damping(damping);
  kernels::scale(net.backend(), damping * options.structural_damping, expected.structural, expected.curvature,
                 {.accumulate = true});
  CHECK(relative_distance(computed.curvature(), expected.curvature) < tolerance);
  double sum = 0;
  for (const double entry : expected.structural) sum += options.structural_damping * entry;
  CHECK(std::abs(computed.squared_length(Vector(expected.size, 1)) - sum) <= tolerance * sum);
}

}  // namespace

TEST_CASE("each cell's loss, gradient and curvature equal those from an explicit Jacobian") {
  for (const Cell cell : all_cells) {
    INFO(std::string(to_string(cell)));
    for_both_types([&](DType dtype) {
      const Network net = random_net(rnn({2, 3, 2}, cell), dtype);
      check_exact(net, Problem(net, 3, 5));
    });
  }
}

TEST_CASE(
    "so they do with gaps, lengths, a warm-up, initial states, truncation, structural damping and chunks") {
  for (const Cell cell : all_cells) {
    INFO(std::string(to_string(cell)));
    Architecture architecture = rnn({2, 3, 1}, cell);
    architecture.layers[0].learns_initial_state = true;
    const Network net = random_net(architecture);
    Problem problem(net, 5, 6);
    problem.lengths = {6, 0, 3, 1, 5};
    problem.warm_up = 1;
    problem.targets(2, 0) = problem.targets(5, 0) = NAN;
    problem.inputs(6, 0) = problem.inputs(29, 1) = NAN;  // Beyond their cases' ends.
    check_exact(net, problem, {.chunk_size = 2, .truncation = 4, .structural_damping = 0.1});
    problem.states = random_matrix(5, net.initial_state().cols(), 3);
    check_exact(net, problem, {.chunk_size = 3});
  }
}

TEST_CASE("dense and recurrent layers stack in any order, and a recurrent one may be last") {
  const Network net = random_net(mixed_stack());
  check_exact(net, Problem(net, 2, 4), {.structural_damping = 0.5});
}

TEST_CASE("every cell passes the finite-difference and symmetry checks with every loss") {
  Matrix labels(24, 1), chances(24, 3);
  for (Index row = 0; row < 24; ++row)
    chances(row, static_cast<Index>(labels(row, 0) = static_cast<double>(row % 3))) = 1;
  for (const Cell cell : all_cells) {
    for (const Loss& loss : {squared_loss(), softmax_loss(), logistic_loss()}) {
      Architecture architecture = rnn({2, 5, 4, 3}, cell, tanh(), loss);
      architecture.layers[1].learns_initial_state = true;
      const Matrix inputs = random_matrix(24, 2, 1);
      const DerivativeCheck check = check_derivatives(
          random_net(architecture),
          {.inputs = inputs, .targets = loss == softmax_loss() ? labels : chances, .steps = 8});
      CHECK_MESSAGE(check.passed, to_string(architecture), "\n", check.report);
      check_contains(check.report, {"layers.0.weight_hh", "layers.1.initial_state"});
    }
  }
}

TEST_CASE("a 1-4-1 net truncated every 3 steps has the derivatives of states held fixed at the cuts") {
  const Network net = random_net(rnn({1, 4, 1}));
  check_exact(net, Problem(net, 2, 6), {.truncation = 3});

  Problem last_only(net, 1, 7);
  std::fill_n(last_only.targets.begin(), 6, NAN);
  check_exact(net, last_only, {.truncation = 3});
  CHECK(relative_distance(Computed(net, last_only.data(), {.truncation = 3}).gradient,
                          Computed(net, last_only.data()).gradient) > 0.01);
}

TEST_CASE("structural damping is positive semidefinite at a tanh state of -0.9") {
  Network net(backend(), rnn({1, 1, 1}), {.dtype = DType::f64});
  net.set_parameters({0, 0, std::atanh(-0.9), 0, 1, 0});
  CHECK(net.predict(Matrix{{1}})(0, 0) == near(-0.9, 1e-12));
  check_exact(net, Problem(net, 1, 3), {.structural_damping = 1});
  Computed computed(net, Problem(net, 1, 1).data(), {.structural_damping = 1});
  CHECK(computed.squared_length({0, 0, 1, 0, 0, 0}) == near(0.19 * 0.19, 1e-12));
}

TEST_CASE("a state that would overflow after its sequence has ended does no harm") {
  Network net(backend(), rnn({1, 1, 1}, Cell::elman, relu()));
  net.set_parameters({1, 100, 1, 0, 0.01, 0});
  Problem problem(net, 1, 50);
  problem.lengths = {2};
  problem.inputs(0, 0) = 1;
  check_exact(net, problem);
}

}  // namespace hf::test
