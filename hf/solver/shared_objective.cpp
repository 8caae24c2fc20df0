#include "hf/solver/shared_objective.hpp"

#include <bit>

#include "hf/solver/vectors.hpp"

namespace hf {
namespace {

class SharedObjective final : public Objective, LinearOperator {
 public:
  SharedObjective(std::unique_ptr<Objective> part, Backend& backend, Team& team)
      : part_(std::move(part)), backend_(backend), team_(team) {}

  double loss(Cases cases, const Tensor& parameters) override {
    return team_.sum(part_->loss(cases, parameters));
  }

  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override {
    require_same_weights(team_, backend_, parameters);
    const double own = part_->gradient(parameters, gradient, squares);
    team_.sum(backend_, gradient);
    team_.sum(backend_, squares);
    return team_.sum(own);
  }

  LinearOperator& curvature() override { return *this; }

  double own_damping_form(const Tensor& vector) override {
    return team_.sum(part_->own_damping_form(vector));
  }

  std::optional<Scatter> scatter(const Tensor& parameters) override {
    const std::optional<Scatter> own = part_->scatter(parameters);
    if (!own) return own;
    return Scatter{team_.sum(own->squared_slopes), team_.sum(own->curvatures), team_.sum(own->weights)};
  }

  void draw_with_curvature(const Tensor& parameters, std::uint64_t seed, const Tensor& vector) override {
    part_->draw_with_curvature(parameters, seed, vector);
    team_.sum(backend_, vector);
  }

  std::unique_ptr<Objective> in_minibatches(Index cases) override {
    return share(part_->in_minibatches(cases), backend_, team_);
  }

  bool anyone_wishes(bool own) override { return team_.any(own); }

  void choose_batches(std::uint64_t seed, Index update) override {
    team_.require_same_digest(seed, "seeds", "give all the same seed");
    part_->choose_batches(seed, update);
  }

  bool has_validation() const override { return part_->has_validation(); }
  bool samples_gradient() const override { return part_->samples_gradient(); }
  void linearize(const Tensor& parameters) override { part_->linearize(parameters); }
  bool can_grow_curvature_batch() const override { return part_->can_grow_curvature_batch(); }
  void grow_curvature_batch() override { part_->grow_curvature_batch(); }
  void set_damping(double damping) override { part_->set_damping(damping); }
  ProblemShape shape() const override { return part_->shape(); }
  std::unique_ptr<CurvatureSampler> make_sampler(Index cases) override { return part_->make_sampler(cases); }
  Index training_cases() const override { return part_->training_cases(); }

 private:
  void apply(const Tensor& vector, const Tensor& product) override {
    part_->curvature().apply(vector, product);
    team_.sum(backend_, product);
  }
  bool can_be_recorded() const override { return false; }

  std::unique_ptr<Objective> part_;
  Backend& backend_;
  Team& team_;
};

}  // namespace

void require_same_weights(Team& team, Backend& backend, const Tensor& parameters) {
  if (team.is_alone()) return;
  team.require_same_digest(std::bit_cast<std::uint64_t>(Vectors(backend).squared_norm(parameters)), "weights",
                           "give all the same first weights and options, and the same kind of processor");
}

std::unique_ptr<Objective> share(std::unique_ptr<Objective> part, Backend& backend, Team& team) {
  if (team.is_alone() || !part) return part;
  return std::make_unique<SharedObjective>(std::move(part), backend, team);
}

}  // namespace hf
