#include "hf/model/split.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "hf/core/base/random.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/ranks/communicator.hpp"

namespace hf {
namespace {

double validation_share(Index rows, const FitOptions& options) {
  // With fewer rows, a validation loss is too noisy to stop by, and the rows are missed in training.
  constexpr Index fewest_rows = 50;
  const double share = options.validation_fraction.value_or(rows >= fewest_rows ? usual_validation_share : 0);
  require(share >= 0 && share < 1, "`validation_fraction` must be 0 or more and below 1, not {}", share);
  return share;
}

void require_training_rows(bool has_any, double share, Index rows) {
  require(has_any, "`validation_fraction = {}` leaves none of the {} rows to train on", share, rows);
}

/// The steps of each sequence at which it has a target, in rising order. Sequences without any are left out.
struct Scored {
  const RowList* rows;
  std::vector<Index> steps;
  Index first_held_out = std::numeric_limits<Index>::max();
};

std::vector<Scored> scored_steps(const Encoded& all, const RowList& usable) {
  std::vector<Scored> sequences;
  for (const RowList& rows : all.sequences) {
    Scored scored{&rows, {}};
    for (Index step = 0; step < std::ssize(rows); ++step) {
      if (std::ranges::binary_search(usable, rows[step])) scored.steps.push_back(step);
    }
    if (!scored.steps.empty()) sequences.push_back(std::move(scored));
  }
  return sequences;
}

/// The same number of steps from each, so that series which end together are cut at the same moment.
void hold_out_ends(std::vector<Scored>& sequences, double share) {
  Index total = 0;
  for (const Scored& each : sequences) total += std::ssize(each.steps);
  const Index count = share_of(total / std::ssize(sequences), share);
  for (Scored& each : sequences)
    each.first_held_out = each.steps.end()[-std::min(count, std::ssize(each.steps))];
}

/// Files are often sorted by class, so a classifier holds out the last sequences of each class, if it has
/// two.
void hold_out_last(std::vector<Scored>& sequences, double share, const Encoded& all, bool by_class) {
  std::map<double, std::vector<Scored*>> groups;
  for (Scored& each : sequences) {
    const double last_target = all.targets((*each.rows)[each.steps.back()], 0);
    groups[by_class && !std::isnan(last_target) ? last_target : -1].push_back(&each);
  }
  for (const auto& [target, group] : groups) {
    const Index count = std::min(share_of(std::ssize(group), share), std::ssize(group) - 1);
    for (auto last = group.end() - count; last != group.end(); ++last) (*last)->first_held_out = 0;
  }
}

}  // namespace

Interval TableRows::own() const { return Communicator::of(group).share_of(rows.count()); }

Encoded TableRows::encode(std::vector<Index> positions) const {
  rows.look_up(positions);
  Encoded encoded = encoder.encode(positions);
  if (!factors) return encoded;
  encoded.add_weights();
  for (Index k = 0; k < std::ssize(positions); ++k) {
    for (Matrix* weights : {&encoded.row_weights, &encoded.training_weights})
      (*weights)(k, 0) *= (*factors)[positions[k]];
  }
  return encoded;
}

std::vector<Index> TableRows::sample_positions(Index most) const {
  return Random(0, Random::Use::probes).choose(std::min(most, rows.count()), rows.count());
}

CaseSource TableRows::cases() const {
  static constexpr double nothing = 0;
  const auto shape = [&](Index cols) { return ConstView(&nothing, own().count, cols, 0, 0); };
  return {{.inputs = shape(encoder.input_cols()), .targets = shape(encoder.target_cols()), .group = group},
          [this, first = own().first](std::span<const Index> own_rows) {
            std::vector<Index> positions(own_rows.begin(), own_rows.end());
            for (Index& position : positions) position += first;
            Encoded encoded = encode(std::move(positions));
            return MadeRows{std::move(encoded.inputs), std::move(encoded.targets),
                            std::move(encoded.training_weights)};
          }};
}

RowSplit split_at_random(const TableRows& all, const CaseGroups& groups, const FitOptions& options) {
  const Index rows = all.rows.count();
  const double share = validation_share(rows, options);
  if (share == 0) return {all, {}};
  require_training_rows(share_of(rows, share) < rows, share, rows);
  const Selection held_out = Folds{rows, share_of(rows, share), options.training.seed, groups}[0];
  return {all.at(held_out.others()), all.at(held_out)};
}

Split split_in_time(const Encoded& all, const Preprocessing& preprocessing, const FitOptions& options) {
  constexpr std::size_t fewest_whole_sequences = 7;
  const RowList usable = all.rows_with_a_target();
  const double share = validation_share(std::ssize(usable), options);
  if (share == 0) return {all, {}};

  const Index horizon = preprocessing.horizon;
  std::vector<Scored> sequences = scored_steps(all, usable);
  if (horizon > 0 || sequences.size() < fewest_whole_sequences) {
    hold_out_ends(sequences, share);
  } else {
    hold_out_last(sequences, share, all, preprocessing.is_classification());
  }

  Split split{all, all};
  for (const auto& [rows, steps, first_held_out] : sequences) {
    for (const Index step : steps) {
      for (Index col = 0; col < all.targets.cols(); ++col) {
        // A forecast from before the cut is trained on what lies before it, and never validated.
        const Index further = horizon > 0 ? col % horizon : 0;
        if (step + further >= first_held_out) split.training.targets((*rows)[step], col) = NAN;
        if (step < first_held_out) split.validation->targets((*rows)[step], col) = NAN;
      }
    }
  }
  require_training_rows(!split.training.rows_with_a_target().empty(), share, std::ssize(usable));
  if (split.validation->rows_with_a_target().empty()) split.validation.reset();
  return split;
}

}  // namespace hf
