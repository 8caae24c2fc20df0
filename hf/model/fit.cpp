#include "hf/model/fit.hpp"

#include <algorithm>

#include "hf/core/require.hpp"
#include "hf/model/encoding.hpp"
#include "hf/model/series.hpp"
#include "hf/model/split.hpp"
#include "hf/net/sequences.hpp"
#include "hf/net/train.hpp"

namespace hf {
namespace {

/// A fixed Gaussian prior on the weights. The loss is a mean over the rows, so the prior's share of it falls
/// with their number. A cross-entropy is a log-likelihood as it stands, and gets a prior of variance 1.
/// Squared error becomes one when divided by the noise variance, for which a fifth of the target's is
/// assumed.
double default_weight_decay(const Loss& loss, Index rows) {
  return (loss == squared_loss() ? 0.2 : 1) / static_cast<double>(rows);
}

/// Windows whose loss is the mean over scored rows, as a feed-forward model's is, whatever their length.
class Windows {
 public:
  Windows(const Encoded& data, const WindowOptions& options) : sequences_(cut(data, options)) {
    const auto rows = static_cast<double>(data.rows_with_a_target().size());
    weights_.assign(Dataset(sequences_).inputs.rows, static_cast<double>(sequences_.cases()) / rows);
  }

  double row_weight() const { return weights_.front(); }

  operator Dataset() const {
    Dataset data = sequences_;
    data.weights = weights_;
    return data;
  }

 private:
  static Sequences cut(const Encoded& data, const WindowOptions& options) {
    std::vector<Encoded> owners;
    owners.reserve(data.sequences.size());
    std::vector<Series> series;
    for (const RowList& rows : data.sequences) {
      const Encoded& one = owners.emplace_back(data.select(rows));
      series.push_back({one.inputs, one.targets});
    }
    return Sequences(series, options);
  }

  Sequences sequences_;
  std::vector<double> weights_;
};

Summary train_in_windows(Model& model, const Split& split, std::optional<Index> window,
                         TrainOptions options) {
  const Index warm_up = ModelAccess::preprocessing(model).warm_up;
  const bool is_long = std::ranges::any_of(split.training.sequences, [](const RowList& rows) {
    return std::ssize(rows) > longest_whole_sequence;
  });
  const WindowOptions cuts{window.value_or(is_long ? std::max<Index>(200, 4 * warm_up) : 0), warm_up};
  const Windows training(split.training, cuts);
  // It must keep its size beside the loss. A bad value stays as it is, for the message.
  if (options.structural_damping > 0) options.structural_damping *= training.row_weight();
  if (!split.validation) return train(model.network(), training, options);
  return train(model.network(), training, Windows(*split.validation, cuts), options);
}

Summary train_on_rows(Network& network, const Split& split, const TrainOptions& options) {
  const Dataset training{split.training.inputs, split.training.targets};
  if (!split.validation) return train(network, training, options);
  return train(network, training, {split.validation->inputs, split.validation->targets}, options);
}

}  // namespace

Fit fit(Model& model, const Table& table, const FitOptions& options) {
  const bool in_time = is_recurrent(model.network());
  require(in_time || !options.window, "window is for recurrent models, so choose a cell too");
  const auto encoded = [&] { return encode(model, TableData::of(table), Targets::needed); };
  const Split split = in_time ? split_in_time(encoded(), ModelAccess::preprocessing(model).horizon, options)
                              : split_at_random(encoded(), options);

  TrainOptions training = options.training;
  training.weight_decay = training.weight_decay.value_or(default_weight_decay(
      model.network().architecture().loss, std::ssize(split.training.rows_with_a_target())));
  return {in_time ? train_in_windows(model, split, options.window, training)
                  : train_on_rows(model.network(), split, training),
          measure(model, split.training),
          split.validation ? std::optional(measure(model, *split.validation)) : std::nullopt};
}

}  // namespace hf
