#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/host_algebra.hpp"
#include "tests/support/testing.hpp"

namespace hf::test {
namespace {

Matrix product_of(const Matrix& a, const Matrix& b, bool transposes_a = false) {
  Matrix out(transposes_a ? a.cols() : a.rows(), b.cols());
  for (Index row = 0; row < out.rows(); ++row) {
    for (Index col = 0; col < out.cols(); ++col) {
      for (Index k = 0; k < b.rows(); ++k)
        out(row, col) += (transposes_a ? a(k, row) : a(row, k)) * b(k, col);
    }
  }
  return out;
}

/// Half of |A x - b|^2, in each form that a stepper takes. Its functions work through the host.
class LinearBatch {
 public:
  enum class Form { residuals, root, products, factors };

  LinearBatch(const BackendHandle& handle, Index rows, Index cols, std::uint64_t seed = 1)
      : device_(inside(handle)), a_(random_matrix(rows, cols, seed)), b_(random_matrix(rows, 1, seed + 1)) {}

  StepProblem problem(Form form) {
    StepProblem all{.rows = a_.rows()};
    if (form == Form::residuals) {
      all.residuals = [this](ConstView x, View out) { write(as_row(ConstView(residuals_at(x))), out); };
    } else {
      all.loss = [this](ConstView x) { return product_of(residuals_at(x), residuals_at(x), true)(0, 0) / 2; };
      all.gradient = [this, loss = all.loss](ConstView x, View out) {
        write(product_of(residuals_at(x), a_, true), out);
        return loss(x);
      };
    }
    if (form == Form::residuals || form == Form::root) {
      all.jacobian = [this](ConstView /*x*/, View out) { write(a_, out); };
      return all;
    }
    all.curvature_product = [this](ConstView v, View out) {
      write(product_of(product_of(a_, read(v)), a_, true), out);
    };
    if (form == Form::products) return all;
    // The last parameter is in no map.
    all.maps = {{0, 1, a_.cols() - 1}};
    all.sample = [this](View diagonal) {
      inputs_ = Buffer(device_, DType::f64, a_.rows(), a_.cols());
      copy_in(device_, a_, inputs_);
      deltas_ = Buffer(device_, DType::f64, a_.rows(), 1);
      device_.run(op::Fill{deltas_, 1});
      device_.run(op::Fill{borrow(device_, diagonal, DType::f64), static_cast<double>(a_.rows())});
      MapSample sample{as_host_view(inputs_.slice_cols(0, a_.cols() - 1)), as_host_view(deltas_)};
      sample.inputs.memory = sample.deltas.memory = diagonal.memory;
      return std::vector{sample};
    };
    return all;
  }

  /// (A'A + shift I)^-1 A'b
  Matrix ridge_solution(double shift) const {
    Matrix system = product_of(a_, a_, true);
    for (Index k = 0; k < system.rows(); ++k) system(k, k) += shift;
    const Matrix root = inverse_cholesky_factor(system);
    return product_of(root, product_of(root, product_of(a_, b_, true)), true);
  }

 private:
  Matrix read(const ConstView& row) const { return to_matrix(device_, as_column(row)); }
  void write(const ConstView& values, const View& out) const {
    copy_in(device_, values, borrow(device_, out, out.dtype));
  }

  Matrix residuals_at(const ConstView& x) const {
    Matrix residuals = product_of(a_, read(x));
    std::ranges::transform(residuals, b_, residuals.begin(), std::minus());
    return residuals;
  }

  Backend& device_;
  Matrix a_, b_;
  Buffer inputs_, deltas_;
};

constexpr std::array step_forms{LinearBatch::Form::residuals, LinearBatch::Form::root,
                                LinearBatch::Form::products, LinearBatch::Form::factors};

}  // namespace

TEST_CASE(
    "a stepper's first step on a linear problem is ridge regression, in every form and under the "
    "cross-check") {
  const BackendHandle handle = backend({.cross_check = true});
  for (const auto& [rows, cols] : {std::pair(30, 7), std::pair(5, 9)}) {
    for (const LinearBatch::Form form : step_forms) {
      LinearBatch batch(handle, rows, cols);
      Stepper stepper(handle, {.weight_decay = 0.25, .damping = {.initial = 0.5}, .cg = {.max_steps = 30}});
      std::vector<double> x(cols);
      CHECK(stepper.step(x, batch.problem(form)).step_length == 1);
      CHECK(relative_distance(x, batch.ridge_solution(0.75)) < 1e-9);
    }
  }
}

TEST_CASE("a restored stepper takes the same steps, on batches of changing sizes") {
  const BackendHandle handle = backend();
  for (const LinearBatch::Form form : step_forms) {
    Stepper whole(handle), resumed(handle);
    std::vector<double> x(6), twin(6);
    for (std::uint64_t seed = 0; const Index rows : {20, 20, 9, 31, 4, 31}) {
      LinearBatch batch(handle, rows, 6, ++seed);
      const SavedState saved = resumed.save();
      resumed = Stepper(handle);
      // What it was used for before does not matter.
      std::vector<double> other(2);
      resumed.step(other, LinearBatch(handle, 3, 2).problem(form));
      resumed.restore(saved);
      const Update expected = whole.step(x, batch.problem(form)),
                   found = resumed.step(twin, batch.problem(form));
      CHECK(twin == x);
      CHECK(found.number == seed);
      CHECK(found.products == expected.products);
    }
  }
}

TEST_CASE("a stepper lowers its damping on one batch, but not on batches of pure noise") {
  const BackendHandle handle = backend();
  for (const bool changes : {false, true}) {
    Stepper stepper(handle, {.damping = {.initial = 10}});
    std::vector<double> x(8);
    Update last;
    for (std::uint64_t number = 0; number < 10; ++number)
      last = stepper.step(
          x, LinearBatch(handle, 12, 8, changes ? 2 * number : 0).problem(LinearBatch::Form::residuals));
    CHECK((last.damping > 0.5) == changes);
  }
}

TEST_CASE("a stepper trains a net on its own kernels") {
  const BackendHandle handle = backend();
  const Architecture architecture = mlp({2, 8, 1}, tanh());
  Network net(handle, architecture, {.dtype = DType::f64});
  const Matrix inputs = random_matrix(60, 2, 1);
  std::vector<double> targets(60), x = net.parameters();
  for (Index row = 0; row < 60; ++row) targets[row] = std::sin(inputs(row, 0));
  Stepper stepper(handle);
  Update last;
  for (int count = 0; count < 30; ++count) last = stepper.step(x, architecture, {inputs, targets});
  net.set_parameters(x);
  CHECK(mean_loss(net, {inputs, targets}) == near(last.loss, 1e-6));
  CHECK(last.loss < 1e-5);
}

TEST_CASE("a stepper refuses what it cannot use, and leaves the parameters") {
  const BackendHandle handle = backend();
  LinearBatch batch(handle, 9, 4);
  Stepper stepper(handle);
  std::vector<double> x(4);
  check_rejected([&] { stepper.step(x, {}); }, {"`residuals`"});
  StepProblem problem = batch.problem(LinearBatch::Form::factors);
  problem.maps.push_back({2, 1, 2});
  check_rejected([&] { stepper.step(x, problem); }, {"overlap"});
  problem = batch.problem(LinearBatch::Form::root);
  check_rejected([&] { Stepper(backend({.memory_budget = 100})).step(x, problem); }, {"memory budget"});
  problem.gradient = [](ConstView, View) { return NAN; };
  check_rejected([&] { stepper.step(x, problem); }, {"not finite"});
  check_rejected([&] { stepper.step(x, mlp({2, 1}), {}); }, {"3 parameters, not 4"});
  check_rejected([&] { stepper.restore({}); }, {"damaged"});
  CHECK(x == std::vector<double>(4));
}

}  // namespace hf::test
