#include "hf/model/fit.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/random.hpp"
#include "hf/core/require.hpp"
#include "hf/model/encoding.hpp"
#include "hf/net/train.hpp"

namespace hf {
namespace {

std::vector<Index> rows_with_a_target(const Matrix& targets) {
  std::vector<Index> rows;
  for (Index row = 0; row < targets.rows(); ++row) {
    const double* first = targets.data() + row * targets.cols();
    if (std::any_of(first, first + targets.cols(), [](double t) { return !std::isnan(t); }))
      rows.push_back(row);
  }
  return rows;
}

Index validation_count(Index rows, std::optional<double> fraction) {
  // With fewer rows, a validation loss is too noisy to stop by, and the rows are missed in training.
  constexpr Index fewest_rows = 50;
  const double share = fraction.value_or(rows >= fewest_rows ? 0.15 : 0);
  require(share >= 0 && share < 1, "validation_fraction must be 0 or more and below 1, not {}", share);
  if (share == 0) return 0;
  const Index count = std::max<Index>(std::llround(share * static_cast<double>(rows)), 1);
  require(count < rows, "a validation_fraction of {} leaves none of the {} rows to train on", share, rows);
  return count;
}

struct Split {
  Encoded training;
  Encoded validation;
};

Split split_rows(const Encoded& all, const FitOptions& options) {
  const std::vector<Index> usable = rows_with_a_target(all.targets);
  const Index count = validation_count(std::ssize(usable), options.validation_fraction);
  std::vector<Index> held_out =
      Random(options.training.seed, Random::Use::validation_split).choose(count, std::ssize(usable));
  for (Index& row : held_out) row = usable[row];
  std::vector<Index> kept;
  std::ranges::set_difference(usable, held_out, std::back_inserter(kept));
  return {all.select(kept), all.select(held_out)};
}

/// A fixed Gaussian prior on the weights. The loss is a mean over the rows, so the prior's share of it falls
/// with their number. A cross-entropy is a log-likelihood as it stands, and gets a prior of variance 1.
/// Squared error becomes one when divided by the noise variance, for which a fifth of the target's is
/// assumed.
double default_weight_decay(const Loss& loss, Index rows) {
  return (loss == squared_loss() ? 0.2 : 1) / static_cast<double>(rows);
}

}  // namespace

Fit fit(Model& model, const Table& table, const FitOptions& options) {
  const auto [training, validation] =
      split_rows(encode(model, TableData::of(table), Targets::needed), options);
  TrainOptions train_options = options.training;
  train_options.weight_decay = train_options.weight_decay.value_or(
      default_weight_decay(model.network().architecture().loss, training.inputs.rows()));

  const Dataset data{training.inputs, training.targets};
  if (validation.inputs.rows() == 0)
    return {train(model.network(), data, train_options), measure(model, training), {}};
  return {train(model.network(), data, {validation.inputs, validation.targets}, train_options),
          measure(model, training), measure(model, validation)};
}

}  // namespace hf
