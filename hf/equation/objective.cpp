#include "hf/equation/objective.hpp"

#include <numeric>

#include "hf/core/backend/lowering.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/solver/update/sketches.hpp"

namespace hf {

bool is_factorised(const FieldNet& net) { return net.size() <= largest_factorization; }

/// A point has one residual, so its gradient needs no random signs, and the sample is the whole batch.
class EquationObjective::Sampler final : public LayerSampler {
 public:
  explicit Sampler(const EquationObjective& owner) : owner_(owner) {}

  std::vector<MatrixSample> draw(const Tensor& /*parameters*/, std::uint64_t /*seed*/,
                                 Index /*update*/) override {
    owner_.backend_.run(op::Fill{owner_.column_, std::sqrt(owner_.column_.rows)});
    return owner_.sweeps_->sample(owner_.column_);
  }

 private:
  const EquationObjective& owner_;
};

EquationObjective::EquationObjective(Backend& backend, const System& system, const FieldNet& net,
                                     const std::vector<Index>& counts, double trust)
    : backend_(backend),
      net_(net),
      vectors_(backend),
      batch_(backend, net, programs_of(system, net), counts),
      condition_weights_(counts.size(), 1),
      weights_(backend, DType::f64, batch_.points(), 1),
      column_(Buffer::like(backend, weights_)),
      residuals_(Buffer::like(backend, weights_)),
      evaluation_(batch_.residuals_of(net)) {
  for (const Requirement& condition : system.conditions)
    importance_.push_back(condition.has_table() ? trust : 1);
  if (is_factorised(net)) {
    jacobian_ = Buffer(backend, DType::f64, batch_.points(), net.size());
    gram_ = Buffer(backend, DType::f64, net.size(), net.size());
  } else {
    sweeps_.emplace(backend, net, batch_, JetSweeps::Slopes::by_parameters, weights_);
  }
  evaluation_.weights = weights_;
  evaluation_.residuals = residuals_;
  evaluation_.jacobian = jacobian_;
  scratch_ = Buffer(backend, DType::f64, 1, scratch_for(evaluation_));
  evaluation_.scratch = scratch_;
}

void EquationObjective::load(const std::vector<Matrix>& points) const {
  batch_.load(net_, points);
  write_weights();
}

// Points that are drawn for each update are a sample of endlessly many, of which twice as many stand for all.
ProblemShape EquationObjective::shape() const {
  if (gram_)
    return {.matrices = net_.matrices(),
            .has_squared_loss = true,
            .explicit_preconditioner = Preconditioner::cholesky};
  return {.matrices = net_.matrices(),
          .cases = 2 * batch_.points(),
          .steps = ceil_div(batch_.rows(), batch_.points()),
          .has_squared_loss = true,
          .explicit_preconditioner = Preconditioner::kronecker};
}

Linearization EquationObjective::set_batch_sizes(BatchSizes /*sizes*/) {
  return {.curvature = this,
          .make_sampler = [this](Index /*cases*/) { return std::make_unique<Sampler>(*this); },
          .chord_gradient =
              [this](const Tensor& point, const Tensor& gradient) {
                multiply_transposed(evaluate(point), gradient);
                return vectors_.squared_norm(residuals_) / 2;
              },
          .matrix = gram_};
}

void EquationObjective::choose_batches(std::uint64_t /*seed*/, Index update) {
  gradient_point_ = nullptr;
  if (draw_points) load(draw_points(update));
}

double EquationObjective::loss(Cases /*cases*/, const Tensor& parameters) {
  return vectors_.squared_norm(evaluate(parameters)) / 2;
}

Tensor EquationObjective::evaluate(const Tensor& parameters, const Tensor& jacobian) {
  evaluation_.parameters = parameters;
  evaluation_.jacobian = jacobian;
  backend_.run(evaluation_);
  return residuals_;
}

Tensor EquationObjective::move_to(const Tensor& parameters) {
  if (jacobian_) return evaluate(parameters, jacobian_);
  sweeps_->forward(parameters);
  return sweeps_->residuals();
}

double EquationObjective::gradient(const Tensor& parameters, const Tensor& gradient,
                                   const Tensor& /*squares*/) {
  const Tensor residuals = move_to(parameters);
  gradient_point_ = parameters.data;
  multiply_transposed(residuals, gradient);
  return vectors_.squared_norm(residuals) / 2;
}

void EquationObjective::linearize(const Tensor& parameters) {
  if (std::exchange(gradient_point_, nullptr) != parameters.data) move_to(parameters);
  if (gram_) backend_.run(sum_outer_products(jacobian_, jacobian_, 1, gram_));
}

void EquationObjective::multiply_transposed(const Tensor& column, const Tensor& vector) const {
  jacobian_ ? backend_.run(sum_outer_products(column, jacobian_, 1, vector))
            : sweeps_->adjoint(column, vector);
}

// J'(J v) keeps the digits of the small eigenvalues, which rounding has taken from the Gram matrix.
void EquationObjective::apply(const Tensor& vector, const Tensor& product) {
  jacobian_ ? backend_.run(apply_weights(jacobian_, vector, column_)) : sweeps_->tangent(vector, column_);
  multiply_transposed(column_, product);
}

// For random signs v, the mean of (J v)^2 is each row's squared norm.
Matrix EquationObjective::squared_norms() const {
  if (jacobian_) {
    backend_.run(op::JacobianProduct{jacobian_, jacobian_, column_});
    return to_matrix(backend_, column_);
  }
  constexpr std::uint64_t probes = 4;
  const Buffer signs(backend_, DType::f64, 1, net_.size()), squares = Buffer::like(backend_, column_);
  for (std::uint64_t probe = 0; probe < probes; ++probe) {
    backend_.run(op::RandomSigns{signs, Random(probe, Random::Use::probes).bits()});
    sweeps_->tangent(signs, column_);
    backend_.run(op::Multiply{column_, column_, op::add_to(squares)});
  }
  backend_.run(op::Scale{squares, squares, 1.0 / probes});
  return to_matrix(backend_, squares);
}

void EquationObjective::balance(const Tensor& parameters) {
  move_to(parameters);
  rebalance();
}

void EquationObjective::rebalance() {
  const Matrix norms = squared_norms();
  for (std::size_t k = 0; const PointBatch::Part& part : batch_.parts()) {
    const std::span own(norms.data() + part.points.first, part.points.count);
    const double factor = importance_[k] / std::sqrt(std::accumulate(own.begin(), own.end(), 0.0));
    if (std::isnormal(factor * condition_weights_[k])) condition_weights_[k] *= factor;
    ++k;
  }
  write_weights();
}

void EquationObjective::write_weights() const {
  for (std::size_t k = 0; const PointBatch::Part& part : batch_.parts())
    backend_.run(
        op::Scale{part.points_of(batch_.weights()), part.points_of(weights_), condition_weights_[k++]});
}

void EquationObjective::archive(const Archive& state) {
  state.numbers("weights", condition_weights_);
  state.require_sound("weights", condition_weights_.size() == importance_.size());
  if (state.reads()) write_weights();
}

}  // namespace hf
