// Stepper::step on a user's functions.

#include <algorithm>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/lowering.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/solver/problem/scaled_damping.hpp"
#include "hf/solver/problem/stepper_state.hpp"

namespace hf {
namespace {

void validate(const StepProblem& problem, Index size) {
  require(problem.residuals || (problem.loss && problem.gradient),
          "the problem needs its `residuals`, or else its `loss` and its `gradient`");
  require(problem.jacobian || (problem.curvature_product && !problem.residuals),
          "the problem needs its `jacobian`{}", problem.residuals ? "" : " or its `curvature_product`");
  require(!problem.jacobian || problem.rows > 0, "the Jacobian must have 1 row or more, not {}",
          problem.rows);
  std::vector<std::pair<Index, Index>> places{{0, 0}, {size, size}};
  for (const auto& [first, rows, cols, bias_first] : problem.maps) {
    require(rows > 0 && cols > 0 && rows <= size / cols && first >= 0 && first < size &&
                bias_first.value_or(0) >= 0 && bias_first.value_or(0) < size,
            "a linear map of {} x {} from position {} does not fit {} parameters", rows, cols, first, size);
    places.emplace_back(first, first + rows * cols);
    if (bias_first) places.emplace_back(*bias_first, *bias_first + rows);
  }
  std::ranges::sort(places);
  require(
      std::ranges::adjacent_find(places, [](auto a, auto b) { return a.second > b.first; }) == places.end(),
      "the linear maps overlap, or reach beyond the {} parameters", size);
}

// A Jacobian's products with itself square its condition number, so they are in f64.
StepForm form_of(const StepProblem& problem, const View& parameters, bool is_scaled) {
  using enum StepForm::Kind;
  if (problem.jacobian)
    return {problem.residuals ? residuals : jacobian,
            DType::f64,
            parameters.cols,
            {is_scaled ? 1.0 : 0.0},
            problem.rows};
  StepForm form{problem.sample ? sampled_products : products, parameters.dtype, parameters.cols};
  for (const auto& [first, rows, cols, bias_first] : problem.maps) {
    for (const Index number : {first, rows, cols, bias_first.value_or(-1)})
      form.details.push_back(static_cast<double>(number));
  }
  return form;
}

View view_in(const Backend& backend, const Tensor& tensor) {
  View view = as_host_view(tensor);
  if (backend.info().device == Device::gpu) view.memory = Memory::device;
  return view;
}

class FunctionObjective : public Objective, protected LinearOperator {
 public:
  explicit FunctionObjective(Backend& backend) : backend_(backend) {}

  /// It must last for the next update.
  void take(const StepProblem& batch) { problem_ = &batch; }

  void choose_batches(std::uint64_t /*seed*/, Index /*update*/) override {}
  double loss(Cases /*cases*/, const Tensor& parameters) override { return problem_->loss(view(parameters)); }
  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& /*squares*/) override {
    return problem_->gradient(view(parameters), view(gradient));
  }

 protected:
  View view(const Tensor& tensor) const { return view_in(backend_, tensor); }

  Backend& backend_;
  const StepProblem* problem_ = nullptr;
};

/// The smaller of J'J and J J' is factorised, or with scaled damping the first. A batch with fewer rows than
/// the capacity has zeros for the rest.
class JacobianObjective final : public FunctionObjective {
 public:
  JacobianObjective(Backend& backend, Index rows, Index size, bool is_scaled)
      : FunctionObjective(backend),
        vectors_(backend),
        jacobian_(backend, DType::f64, rows, size),
        gram_(rows < size && !is_scaled ? Buffer() : Buffer(backend, DType::f64, size, size)),
        residuals_(backend, DType::f64, 1, rows),
        changes_(Buffer::like(backend, residuals_)) {
    if (is_scaled) scaling_.emplace(backend, size);
  }

  ProblemShape shape() const override {
    return {.matrices = {{0, 1, jacobian_.cols, jacobian_.cols}},
            .has_squared_loss = problem_->residuals != nullptr,
            .explicit_preconditioner = Preconditioner::cholesky,
            .batch_may_change = true};
  }

  Linearization set_batch_sizes(BatchSizes /*sizes*/) override {
    return {.curvature = this,
            .metric = scaling_ ? &*scaling_ : nullptr,
            .chord_gradient = [this](const Tensor& point,
                                     const Tensor& out) { return chord_gradient(point, out); },
            .matrix = gram_,
            .damping_diagonal = scaling_ ? scaling_->diagonal() : Tensor{},
            .root = jacobian_};
  }

  double loss(Cases cases, const Tensor& parameters) override {
    if (!problem_->residuals) return FunctionObjective::loss(cases, parameters);
    problem_->residuals(view(parameters), view(residuals()));
    return vectors_.squared_norm(residuals()) / 2;
  }

  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override {
    const Index rows = problem_->rows;
    const double value = problem_->residuals ? loss(Cases::gradient_batch, parameters)
                                             : FunctionObjective::gradient(parameters, gradient, squares);
    problem_->jacobian(view(parameters), view(jacobian_.top(rows)));
    backend_.run(op::Fill{jacobian_.slice_rows(rows, jacobian_.rows - rows), 0});
    if (problem_->residuals) backend_.run(op::MatMul{residuals(), jacobian_.top(rows), gradient});
    return value;
  }

  // The gradient has just been taken there.
  void linearize(const Tensor& /*parameters*/) override {
    if (gram_) backend_.run(sum_outer_products(jacobian_, jacobian_, 1, gram_));
    if (!scaling_) return;
    const Matrix diagonal = to_matrix(backend_, gram_.diagonal());
    scaling_->follow({diagonal.begin(), diagonal.end()});
  }

 private:
  Tensor residuals() const { return residuals_.slice_cols(0, problem_->rows); }

  double chord_gradient(const Tensor& point, const Tensor& gradient) {
    const double value = loss(Cases::gradient_batch, point);
    backend_.run(op::MatMul{residuals(), jacobian_.top(problem_->rows), gradient});
    return value;
  }

  void apply(const Tensor& vector, const Tensor& product) override {
    backend_.run(apply_weights(vector, jacobian_, changes_));
    backend_.run(op::MatMul{changes_, jacobian_, product});
    if (scaling_) backend_.run(op::Multiply{vector, scaling_->diagonal(), op::add_to(product)});
  }
  bool can_be_recorded() const override { return true; }

  Vectors vectors_;
  Buffer jacobian_, gram_, residuals_, changes_;
  std::optional<ScaledDamping> scaling_;
};

/// Its one case is the whole batch, whose rows the user's sample has already weighted.
class ProductObjective final : public FunctionObjective {
 public:
  ProductObjective(Backend& backend, const StepForm& form)
      : FunctionObjective(backend), diagonal_(backend, form.dtype, 1, form.size) {}

  ProblemShape shape() const override {
    ProblemShape shape{
        .cases = 1,
        .explicit_preconditioner = problem_->sample ? Preconditioner::kronecker : Preconditioner::none,
        .batch_may_change = true};
    for (const auto& [first, rows, cols, bias_first] : problem_->maps)
      shape.matrices.push_back({first, rows, cols, cols, bias_first});
    return shape;
  }

  Linearization set_batch_sizes(BatchSizes /*sizes*/) override {
    return {.curvature = this,
            .make_sampler = [this](Index /*cases*/) { return std::make_unique<Sampler>(*this); },
            .diagonal = diagonal_};
  }

  void linearize(const Tensor& /*parameters*/) override {}

 private:
  class Sampler final : public LayerSampler {
   public:
    explicit Sampler(const ProductObjective& owner) : owner_(owner) {}

    std::vector<MatrixSample> draw(const Tensor& /*parameters*/, std::uint64_t /*seed*/,
                                   Index /*update*/) override {
      const std::vector<LinearMap>& maps = owner_.problem_->maps;
      const std::vector<MapSample> given = owner_.problem_->sample(owner_.view(owner_.diagonal_));
      require(given.size() == maps.size(), "there are {} linear maps, but samples of {}", maps.size(),
              given.size());
      std::vector<MatrixSample> sample(maps.size());
      for (std::size_t k = 0; k < maps.size(); ++k)
        sample[k] = {rows_of(given[k].inputs, maps[k].cols), rows_of(given[k].deltas, maps[k].rows)};
      return sample;
    }

   private:
    Tensor rows_of(const ConstView& view, Index cols) const {
      validate_view(owner_.backend_, view, "a map's sample");
      const Tensor rows = borrow(owner_.backend_, view, owner_.diagonal_.dtype);
      require(rows && rows.rows > 0 && rows.cols == cols,
              "a map's sample must be rows of {} numbers of the parameters' type, in the backend's memory",
              cols);
      return rows;
    }

    const ProductObjective& owner_;
  };

  void apply(const Tensor& vector, const Tensor& product) override {
    problem_->curvature_product(view(vector), view(product));
  }
  bool can_be_recorded() const override { return false; }

  Buffer diagonal_;
};

}  // namespace

Update Stepper::step(View parameters, const StepProblem& problem) {
  StepperState& self = state();
  parameters = self.checked(parameters);
  validate(problem, parameters.cols);
  const bool is_scaled = self.options.damping.is_scaled.value_or(false);
  const StepForm form = form_of(problem, parameters, is_scaled);
  Objective& objective = self.objective_for(form, [&](Index rows) -> std::unique_ptr<Objective> {
    if (!problem.jacobian) return std::make_unique<ProductObjective>(self.backend, form);
    // The Gram matrix, its factor and the factorisation's own copy are three squares.
    const auto order = static_cast<double>(is_scaled ? form.size : std::min(rows, form.size));
    const double bytes = (static_cast<double>(rows) * static_cast<double>(form.size) + 3 * order * order) *
                         sizeof(double),
                 budget = BackendAccess::allowance(self.handle).memory();
    require(
        bytes <= budget,
        "the memory budget is {:.7g} MB, but a Jacobian of {} x {} needs {:.0f} MB; give `curvature_product` "
        "in its place",
        budget / 1e6, rows, form.size, bytes / 1e6);
    return std::make_unique<JacobianObjective>(self.backend, rows, form.size, is_scaled);
  });
  dynamic_cast<FunctionObjective&>(objective).take(problem);
  copy_in(self.backend, parameters, self.values);
  const Update update = self.update(problem.cases);
  copy_out(self.backend, self.values, parameters);
  return update;
}

}  // namespace hf
