#include "hf/api/curvature.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "hf/core/base/require.hpp"
#include "hf/net/data/shard.hpp"
#include "hf/net/network_state.hpp"
#include "hf/net/objective/evaluator.hpp"
#include "hf/net/objective/hessian.hpp"
#include "hf/net/objective/network_objective.hpp"
#include "hf/solver/update/step_solver.hpp"

namespace hf {

/// Calls a function before each product. It cannot be recorded, so the host drives a loop that applies it.
class WatchedOperator final : public LinearOperator {
 public:
  explicit WatchedOperator(LinearOperator& matrix) : matrix_(matrix) {}

  void apply(const Tensor& vector, const Tensor& product) override {
    before_product();
    matrix_.apply(vector, product);
  }

  bool can_be_recorded() const override { return false; }

  std::function<void()> before_product;

 private:
  LinearOperator& matrix_;
};

namespace {

/// A cautious guess at the time of one product on a GPU: four multiply-adds for each weight and row, at 2e12
/// a second, and 10 us of latency for each step in time. A measured time would make results vary between
/// runs.
double gpu_seconds_of_product(const Layout& layout, const Dataset& data) {
  return 2e-12 * static_cast<double>(layout.flat_size()) * static_cast<double>(data.inputs.rows) +
         1e-5 * static_cast<double>(layout.has_memory() ? data.steps : 1);
}

}  // namespace

class Curvature::State {
 public:
  State(const NetworkState& net, const Dataset& data)
      : handle_(net.handle),
        backend_(net.backend),
        group_(data.group),
        layout_(net.layout.around(data.plant)),
        plan_(handle_, layout_, solver_needs(layout_, {data}, whole_batch())),
        cases_(handle_, layout_, {.data = data, .outlives_use = false}, "data", plan_),
        objective_(make_objective(layout_, cases_, nullptr, plan_, whole_batch())),
        linearization_(objective_->set_batch_sizes({cases_.count(), cases_.count()})),
        product_seconds_(gpu_seconds_of_product(layout_, data)) {
    require_same_weights(cases_, net.parameters);
    backend_.run(op::Copy{net.parameters, parameters_});
    objective_->linearize(parameters_);
  }

  Communicator& ranks() const { return cases_.ranks(); }

  std::vector<double> gauss_newton_product(const std::vector<double>& vector) {
    take(vector, "the vector's element");
    gauss_newton().apply(in_, out_);
    return layout_.read(backend_, out_);
  }

  std::vector<double> hessian_product(const std::vector<double>& vector) {
    if (!hessian_) {
      MemoryPlan rest = plan_;
      rest.take_for_traces(cases_.most_rows());  // As the Gauss-Newton matrix has.
      hessian_.emplace(layout_, cases_, rest, parameters_);
    }
    require(hessian_->obstacle().empty(), "there is no exact Hessian product: {}", hessian_->obstacle());
    take(vector, "the vector's element");
    hessian_->apply(in_, out_);
    return layout_.read(backend_, out_);
  }

  CurvatureSolution solve(const std::vector<double>& b, double damping, const CurvatureSolveOptions& options,
                          const std::function<void()>& on_step) {
    require(damping > 0 && std::isfinite(damping), "damping must be a number above 0, not {}", damping);
    validate(CgOptions{.max_steps = options.max_steps, .residual_tolerance = options.tolerance});
    take(b, "the right-hand side's element");
    ranks().require_same_digest(std::bit_cast<std::uint64_t>(damping), "dampings", "give all the same");
    watched_.before_product = on_step;
    prepare(damping, options, on_step && !is_brief_on_gpu(options) ? watched_ : gauss_newton());
    const CgResult result = solver_->cg->solve(damping);
    const Tensor& x = result.last().x;
    gauss_newton().apply(x, out_);
    backend_.run(op::Scale{x, op::add_to(out_), damping});
    backend_.run(op::Scale{in_, op::add_to(out_), -1});
    const Vectors vectors(backend_);
    const double missed = vectors.squared_norm(out_);
    return {layout_.read(backend_, x), result.exit,
            missed == 0 ? 0 : std::sqrt(missed / vectors.squared_norm(in_)), result.last().step};
  }

 private:
  struct Solver {
    double damping;
    CurvatureSolveOptions options;
    const LinearOperator* matrix;
    std::unique_ptr<ApproximateInverse> preconditioner;
    std::unique_ptr<ConjugateGradient> cg;
  };

  static TrainOptions whole_batch(Preconditioner preconditioner = Preconditioner::automatic) {
    return {.weight_decay = 0,
            .curvature_batch = std::numeric_limits<Index>::max(),
            .preconditioner = preconditioner};
  }

  LinearOperator& gauss_newton() const { return *linearization_.curvature; }

  /// A brief solve stays one graph or kernel, since a return to the host would cost as much as a small step.
  bool is_brief_on_gpu(const CurvatureSolveOptions& options) const {
    return handle_.device() == Device::gpu && gauss_newton().can_be_recorded() &&
           static_cast<double>(options.max_steps) * product_seconds_ <= 1;
  }

  void take(const std::vector<double>& vector, std::string_view element_name) {
    layout_.write(backend_, vector, in_, element_name);
    if (ranks().is_alone()) return;
    const std::string_view bytes(reinterpret_cast<const char*>(vector.data()),
                                 vector.size() * sizeof(double));
    ranks().require_same_digest(std::hash<std::string_view>()(bytes), "vectors", "give all the same");
  }

  void prepare(double damping, const CurvatureSolveOptions& options, LinearOperator& matrix) {
    if (solver_ && solver_->damping == damping && solver_->options == options && solver_->matrix == &matrix)
      return;
    solver_.reset();
    const ProblemShape shape = objective_->shape();
    auto preconditioner = make_preconditioner({backend_, parameters_}, linearization_, shape,
                                              resolve(shape, whole_batch(options.preconditioner)));
    if (preconditioner) {
      if (const Tensor squares = preconditioner->gradient_squares())
        objective_->gradient(parameters_, out_, squares);
      preconditioner->prepare(1, damping);
    }
    auto cg =
        std::make_unique<ConjugateGradient>(backend_, CgProblem{&matrix, preconditioner.get(), in_},
                                            CgSettings{options.max_steps, 0, options.tolerance, 0, false});
    solver_ = {damping, options, &matrix, std::move(preconditioner), std::move(cg)};
  }

  BackendHandle handle_;  ///< First, so that it outlives the buffers.
  Backend& backend_;
  Group group_;  ///< It keeps the cases' communicator alive.
  Layout layout_;
  MemoryPlan plan_;
  Shard cases_;
  Buffer parameters_ = layout_.make_vector(backend_), in_ = layout_.make_vector(backend_),
         out_ = layout_.make_vector(backend_);
  std::unique_ptr<Objective> objective_;
  Linearization linearization_;
  double product_seconds_;
  WatchedOperator watched_{gauss_newton()};
  std::optional<Hessian> hessian_;
  std::optional<Solver> solver_;
};

Curvature::Curvature(const Network& network, const Dataset& data)
    : state_(Communicator::of(data.group).together([&] {
        return std::make_unique<State>(state_of(network), data);
      })) {}
Curvature::Curvature(Curvature&& other) noexcept = default;
Curvature& Curvature::operator=(Curvature&& other) noexcept = default;
Curvature::~Curvature() = default;

Curvature::State& Curvature::state() const {
  require(state_ != nullptr, "this curvature has been moved from");
  return *state_;
}

std::vector<double> Curvature::gauss_newton_product(const std::vector<double>& vector) const {
  return state().ranks().together([&] { return state().gauss_newton_product(vector); });
}

std::vector<double> Curvature::hessian_product(const std::vector<double>& vector) const {
  return state().ranks().together([&] { return state().hessian_product(vector); });
}

CurvatureSolution Curvature::solve(const std::vector<double>& b, double damping,
                                   const CurvatureSolveOptions& options,
                                   const std::function<void()>& on_step) const {
  return state().ranks().together([&] { return state().solve(b, damping, options, on_step); });
}

}  // namespace hf
