#include "hf/net/objective/network_objective.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/lowering.hpp"
#include "hf/core/ops/random_sign.hpp"
#include "hf/net/objective/evaluator.hpp"
#include "hf/net/objective/gauss_newton.hpp"
#include "hf/net/sweep/sweeps.hpp"
#include "hf/solver/run/run.hpp"

namespace hf {
namespace {

/// Validation sequences may be longer or shorter than the training ones, and a rank may have only those.
Evaluator evaluator_for(const Layout& layout, const CaseSet& training, const CaseSet* validation,
                        const TrainOptions& options) {
  const CaseSet& other = validation != nullptr ? *validation : training;
  const Index rows = std::max(chunk_rows_for(layout, training, options.chunk_size),
                              chunk_rows_for(layout, other, options.chunk_size));
  return {training.origin()->backend, layout, rows, std::min(training.steps(), other.steps()),
          options.truncation};
}

ProblemShape shape_of(const Layout& layout, Index cases, Index steps, Index targets) {
  // The curvature keeps a few numbers for each unit of each row, so this many units take a few gigabytes.
  constexpr Index most_units = Index{1} << 28;
  const LossRule& loss = layout.loss();
  ProblemShape shape{.cases = cases,
                     .steps = steps,
                     .outputs = 0,
                     .targets = targets,
                     .most_cases_to_double = most_units / layout.units() / steps,
                     .is_recurrent = layout.has_memory(),
                     .has_squared_loss = loss.kind == LossKind::squared,
                     .likelihood = loss.likelihood};
  for (const Term& term : layout.terms()) shape.outputs += layout.width_of(term.node);
  for (const auto& layer : layout.layers())
    std::ranges::copy(layer->weight_matrices(), std::back_inserter(shape.matrices));
  return shape;
}

/// A row's signs follow from `random` and its number, counted from `first_row`.
auto random_signs(Backend& backend, Random random, Index first_row) {
  return [&backend, random, first_row](const Tensor& signs) mutable {
    backend.run(op::RandomSigns{signs, skip_signs(random.bits(), first_row * signs.cols)});
  };
}

/// For cases that come once for each of the outputs: each round has one output alone, with the signs' mean
/// square.
auto one_output_at_a_time(Backend& backend, Index cases, Index outputs) {
  return [&backend, cases, outputs, round = Index{0}](const Tensor& signs) mutable {
    backend.run(op::Fill{signs, 0});
    for (Index col = 0; col < signs.cols; ++col, ++round)
      backend.run(op::Fill{signs.slice_rows(round * cases, cases).slice_cols(col, 1), std::sqrt(outputs)});
  };
}

/// Takes rows through the net, and random signs back, layer by layer, and keeps what each layer saw.
class RandomSweep {
 public:
  /// For up to that many rows.
  RandomSweep(Backend& backend, const Layout& layout, Index rows, Index steps, Index truncation)
      : backend_(backend),
        layout_(layout),
        truncation_(truncation),
        trace_(backend, layout, rows, steps, Slopes::kept),
        derivatives_(backend, layout, rows, steps),
        head_(backend, layout, rows) {
    Index widest = 0;
    for (const Term& term : layout.terms()) widest = std::max(widest, layout.width_of(term.node));
    scratch_ = Buffer(backend, layout.dtype(), rows, widest);
  }

  /// As LayerSampler::draw. `write_signs(signs)` is called for each term's outputs in turn.
  template <class WriteSigns>
  std::vector<MatrixSample> run(const Tensor& parameters, const Rows& rows, WriteSigns write_signs) {
    const TraceView trace = trace_.over(rows.inputs);
    const Activations d = derivatives_.like(rows.inputs);
    const Sweeps sweeps{backend_, layout_, parameters, trace, truncation_};
    sweeps.forward(Keep::everything);
    head_.linearize(trace.values, rows, LossCurvatureKind::bound, hessians_);
    for (std::size_t term = 0; term < hessians_.size(); ++term) {
      const Tensor signs = head_.derivatives_of(term, d);
      write_signs(signs);
      hessians_[term].apply_root(backend_, signs, scratch_.top(signs.rows).slice_cols(0, signs.cols),
                                 head_.column(signs.rows));
    }
    sweeps.adjoint(d, head_.seed(d));

    std::vector<MatrixSample> sample;
    for (Node k = 0; k <= layout_.last_layer(); ++k)
      std::ranges::copy(layout_.layer(k).samples(sweeps.pass(k, d)), std::back_inserter(sample));
    return sample;
  }

 private:
  Backend& backend_;
  const Layout& layout_;
  Index truncation_;
  Trace trace_;
  ActivationBuffers derivatives_;
  LossHead head_;
  std::vector<LossHessian> hessians_;
  Buffer scratch_;  ///< For any term's outputs.
};

/// Every rank gets the whole sample, and so makes the same preconditioner.
class NetworkSampler final : public LayerSampler {
 public:
  NetworkSampler(const Layout& layout, const CaseSet& source, Index cases, Index truncation)
      : source_(source),
        outputs_(shape_of(layout, cases, source.steps(), 0).outputs),
        sample_(source.origin()->backend, source.origin()->form, cases),
        sweep_(source.origin()->backend, layout, cases * source.steps(), source.steps(), truncation) {}

  // With more cases than there are, they come round again in order.
  std::vector<MatrixSample> draw(const Tensor& parameters, std::uint64_t seed, Index update) override {
    const Index cases = sample_.capacity(), available = source_.count();
    std::vector<Index> positions =
        Random(seed, Random::Use::curvature_sample, 2 * update).choose(cases % available, available);
    for (Index k = 0; std::ssize(positions) < cases; ++k) positions.push_back(k % available);
    source_.collect(positions, sample_);
    Backend& backend = source_.origin()->backend;
    if (source_.steps() == 1 && outputs_ > 1 && cases == available * outputs_)
      return sweep_.run(parameters, sample_.rows(cases), one_output_at_a_time(backend, available, outputs_));
    return sweep_.run(parameters, sample_.rows(cases),
                      random_signs(backend, Random(seed, Random::Use::curvature_sample, 2 * update + 1), 0));
  }

 private:
  const CaseSet& source_;
  Index outputs_;
  Batch sample_;
  RandomSweep sweep_;
};

class NetworkObjective final : public Objective, NoiseModel {
 public:
  NetworkObjective(const Layout& layout, const CaseSet& training, const CaseSet* validation,
                   const MemoryPlan& plan, const TrainOptions& options)
      : layout_(layout),
        training_(training),
        validation_(validation),
        plan_(plan),
        options_(options),
        evaluator_(evaluator_for(layout, training, validation, options)) {}

  ProblemShape shape() const override {
    ProblemShape shape = shape_of(layout_, training_.count(), training_.steps(), training_.origin()->targets);
    shape.mean_weight = training_.origin()->mean_weight;
    shape.has_validation = validation_ != nullptr;
    return shape;
  }

  Linearization set_batch_sizes(BatchSizes sizes) override {
    curvature_.reset();
    curvature_cases_.reset();
    gradient_cases_.reset();
    MemoryPlan plan = plan_;
    gradient_cases_ = std::make_unique<Sample>(training_, sizes.gradient, plan);
    if (sizes.curvature == 0) return {};
    curvature_cases_ = std::make_unique<Sample>(*gradient_cases_, sizes.curvature, plan);
    curvature_ = std::make_unique<GaussNewton>(layout_, *curvature_cases_, plan, options_);
    return {.curvature = curvature_.get(),
            .metric = options_.structural_damping > 0 ? curvature_.get() : nullptr,
            .noise = this,
            .make_sampler =
                [this](Index cases) {
                  return std::make_unique<NetworkSampler>(layout_, *curvature_cases_, cases,
                                                          options_.truncation);
                },
            .has_memory_for =
                [this, plan](double bytes, Index cases) {
                  return !training_.ranks().any(!plan.has_spare(bytes, cases * training_.steps()));
                },
            .chord_gradient =
                [this](const Tensor& point, const Tensor& gradient) {
                  return evaluator_.gradient(point, *gradient_cases_, gradient, {}, curvature_->parameters());
                }};
  }

  void choose_batches(std::uint64_t seed, Index update) override {
    training_.ranks().require_same_digest(seed, "seeds", "give all the same seed");
    gradient_cases_->draw(seed, 2 * update);
    if (curvature_cases_) curvature_cases_->draw(seed, 2 * update + 1);
  }

  double loss(Cases cases, const Tensor& parameters) override {
    if (cases == Cases::validation) return evaluator_.loss(parameters, *validation_);
    return evaluator_.loss(parameters, cases == Cases::training ? training_ : *gradient_cases_);
  }

  double gradient(const Tensor& parameters, const Tensor& gradient, const Tensor& squares) override {
    require_same_weights(training_, parameters);
    return evaluator_.gradient(parameters, *gradient_cases_, gradient, squares);
  }

  void linearize(const Tensor& parameters) override { curvature_->linearize(parameters); }

 private:
  std::optional<double> equivalent_squared_loss(const Tensor& parameters) override {
    if (layout_.loss().takes_logits() || (layout_.terms().size() == 1 && !layout_.loss().is_robust()))
      return std::nullopt;
    return evaluator_.equivalent_squared_loss(parameters, *gradient_cases_);
  }

  // Each case's sampled gradient has the covariance of that case's curvature, and their signs are
  // independent.
  void draw_gradient_noise(const Tensor& parameters, std::uint64_t seed, const Tensor& vector) override {
    const CaseSet& cases = *curvature_cases_;
    Backend& backend = cases.origin()->backend;
    const std::vector<WeightMatrix> matrices = shape().matrices;
    const double factor = 1 / std::sqrt(static_cast<double>(cases.count()));
    const Index chunk_rows = chunk_rows_for(layout_, cases, options_.chunk_size);
    RandomSweep sweep(backend, layout_, chunk_rows, cases.steps(), options_.truncation);
    backend.run(op::Fill{vector, 0});
    cases.for_each_chunk(chunk_rows, [&](const Rows& rows, Index first_row) {
      const std::vector<MatrixSample> sample = sweep.run(
          parameters, rows, random_signs(backend, Random(seed, Random::Use::curvature_sample, 1), first_row));
      for (std::size_t k = 0; k < sample.size(); ++k) {
        const auto& [inputs, deltas] = sample[k];
        backend.run(sum_outer_products(deltas, inputs, factor, op::add_to(matrices[k].weights(vector))));
        if (matrices[k].bias_first)
          backend.run(op::ColumnSum{deltas, op::add_to(matrices[k].bias(vector)), factor});
      }
    });
    cases.ranks().sum(backend, vector);
  }

  const Layout& layout_;
  const CaseSet& training_;
  const CaseSet* validation_;
  MemoryPlan plan_;
  TrainOptions options_;
  Evaluator evaluator_;
  std::unique_ptr<Sample> gradient_cases_, curvature_cases_;
  std::unique_ptr<GaussNewton> curvature_;
};

}  // namespace

std::unique_ptr<Objective> make_objective(const Layout& layout, const CaseSet& training,
                                          const CaseSet* validation, const MemoryPlan& plan,
                                          const TrainOptions& options) {
  return std::make_unique<NetworkObjective>(layout, training, validation, plan, options);
}

// The data has yet to be checked, and is taken to have all its targets.
MemoryPlan::Needs solver_needs(const Layout& layout, const CaseSource& source, const TrainOptions& options) {
  const Dataset& data = source.data;
  Communicator& communicator = Communicator::of(data.group);
  const Index steps = std::ranges::max(
      communicator.gather(std::clamp<Index>(data.steps, 1, std::max<Index>(data.inputs.rows, 1))));
  const Index rows = source.chosen
                         ? source.chosen->count() * steps
                         : static_cast<Index>(communicator.sum(static_cast<double>(data.inputs.rows)));
  ProblemShape shape = shape_of(layout, std::max<Index>(rows / steps, 1), steps, rows * layout.outputs());
  shape.has_validation = true;
  return {
      .bytes = Run::bytes_needed(shape, layout.vector_shape(), options),
      .sampled_rows =
          is_first_order(options.method) ? 0 : resolve(shape, options).sketches.front().cases * steps,
      .steps = steps,
      .chunk_cases = std::min(options.chunk_size.value_or(1), std::max<Index>(data.inputs.rows / steps, 1))};
}

}  // namespace hf
