#include "hf/plan/stage_cases.hpp"

#include <bit>
#include <numeric>

#include "hf/net/layer/host_rows.hpp"
#include "hf/net/objective/network_objective.hpp"
#include "hf/solver/objective/scaled_inputs.hpp"
#include "hf/solver/update/settings.hpp"

namespace hf {
namespace {

std::uint64_t mix_bits(std::uint64_t hash, std::uint64_t bits) {
  hash = (hash ^ bits) * 0x9E37'79B9'7F4A'7C15;
  return hash ^ hash >> 32;
}

void validate_for_net(const Layout& layout, const TrainOptions& options) {
  require(layout.has_memory() || options.truncation == 0,
          "`truncation` is for recurrent nets and closed loops, but this net has no recurrent layer");
  require(layout.is_recurrent() || options.structural_damping == 0,
          "`structural_damping` is for recurrent nets, but this net has no recurrent layer");
  require(!options.damping.is_scaled.value_or(false),
          "`damping.is_scaled` is for hf::minimize, not for nets");
}

MemoryPlan::Needs needs_of(const Layout& layout, const CaseSource& source, const PlannedStage& stage) {
  MemoryPlan::Needs needs = solver_needs(layout, source, stage.options);
  if (!stage.member.gains.empty())
    needs.bytes += ScaledInputs::bytes_needed(layout.vector_shape(), layout.inputs(), needs.sampled_rows);
  return needs;
}

CaseSource training_part(const TrainingTask& task, const Folds& folds, const PlannedStage& stage) {
  CaseSource source = stage.kind == Stage::more_cases ? task.all.value_or(task.cases) : task.cases;
  if (stage.holds_out() && task.holdout != Holdout::given) {
    source.chosen = folds[stage.member.fold].others();
  } else if (stage.most_cases) {
    const Index cases = count_cases(source.data);
    if (*stage.most_cases < cases)
      source.chosen = Random(folds.seed, Random::Use::validation_split).select(*stage.most_cases, cases);
  }
  return source;
}

std::vector<const CaseSet*> sets_of(const CaseSet* main, const std::deque<Shard>& further) {
  std::vector<const CaseSet*> sets;
  if (main != nullptr) sets.push_back(main);
  for (const Shard& set : further) sets.push_back(&set);
  return sets;
}

}  // namespace

Index count_cases(const Dataset& data) {
  const Index own = data.inputs.rows / std::max<Index>(data.steps, 1);
  return static_cast<Index>(Communicator::of(data.group).sum(static_cast<double>(own)));
}

StageCases::StageCases(const NetworkState& net, const TrainingTask& task, const Folds& folds,
                       const PlannedStage& stage)
    : member(stage.number),
      most_cases(stage.most_cases),
      refits(stage.kind == Stage::more_cases),
      layout(net.layout.around(task.cases.data.plant)),
      memory(net.handle, layout, needs_of(layout, training_part(task, folds, stage), stage)),
      training(net.handle, layout, training_part(task, folds, stage), "training data", memory) {
  for (const Dataset& set : (refits && task.all ? *task.all : task.cases).further)
    further_training.emplace_back(net.handle, layout, CaseSource{set}, "training data", memory);
  if (!stage.holds_out()) return;
  CaseSource source = task.holdout == Holdout::given ? task.validation : task.cases;
  if (task.holdout != Holdout::given) source.chosen = folds[stage.member.fold];
  const Layout other = net.layout.around(source.data.plant);
  require(other.width_of(plant_node) == layout.width_of(plant_node) &&
              other.hidden_states() == layout.hidden_states(),
          "the training and validation data must have plants of the same sizes, or none");
  require(&Communicator::of(source.data.group) == &training.ranks(),
          "the training and validation data must have the same group, or none");
  validation.emplace(net.handle, layout, source, "validation data", memory);
  for (const Dataset& set : source.further)
    further_validation.emplace_back(net.handle, layout, CaseSource{set}, "validation data", memory);
}

std::vector<const CaseSet*> StageCases::training_sets() const { return sets_of(&training, further_training); }
std::vector<const CaseSet*> StageCases::validation_sets() const {
  return sets_of(held_out(), further_validation);
}

// It is the sum of a hash of each row, whose number goes into it, so that chunks and ranks can add theirs in
// any order.
double StageCases::fingerprint() const {
  Backend& backend = training.origin()->backend;
  std::uint64_t own = 0, part = 0;
  const auto add = [&](const Tensor& tensor, Index first_row) {
    ++part;
    for (const Interval block : host_blocks(tensor.rows, tensor.cols)) {
      Matrix values = read_block(backend, tensor, block);
      for (Index row = 0; row < block.count; ++row) {
        std::uint64_t hash = mix_bits(mix_bits(0, part), first_row + block.first + row);
        for (const double value : row_of(values, row))
          hash = mix_bits(hash, std::isnan(value) ? 1 : std::bit_cast<std::uint64_t>(value));
        own += mix_bits(hash, 0);
      }
    }
  };
  std::vector<const CaseSet*> sets = training_sets();
  std::ranges::copy(validation_sets(), std::back_inserter(sets));
  for (const CaseSet* cases : sets) {
    const Index steps = cases->steps();
    cases->for_each_chunk(cases->origin()->cases_at_once() * steps, [&](const Rows& rows, Index first_row) {
      part = mix_bits(mix_bits(0, steps), cases == held_out() ? 1 : 0);
      add(rows.inputs.rows, first_row);
      for (const Tensor& of_cases : {rows.inputs.lengths, rows.inputs.states})
        add(of_cases, first_row / steps);
      for (const TargetRows& term : rows.targets) {
        for (const Tensor& of_rows : {term.values, term.weights, term.scales}) add(of_rows, first_row);
      }
    });
  }
  const std::vector<std::uint64_t> all = training.ranks().gather(own);
  return static_cast<double>(std::accumulate(all.begin(), all.end(), std::uint64_t{0}) >> 11);
}

double least_budget_for(const BackendHandle& backend, const Layout& layout, const TrainingTask& task,
                        const PlannedStage& stage) {
  const Layout closed = layout.around(task.cases.data.plant);
  validate_for_net(closed, stage.options);
  return MemoryPlan::least_bytes(backend, closed, needs_of(closed, task.cases, stage));
}

}  // namespace hf
