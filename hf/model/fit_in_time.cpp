#include "hf/model/fit_in_time.hpp"

#include <algorithm>

#include "hf/api/sequences.hpp"
#include "hf/api/train.hpp"
#include "hf/core/backend/backend_access.hpp"
#include "hf/core/backend/transfer.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/ranks/communicator.hpp"
#include "hf/model/measure.hpp"
#include "hf/model/series.hpp"
#include "hf/model/weight_prior.hpp"

namespace hf {
namespace {

/// Windows whose loss is the mean over scored rows, as a feed-forward model's is, whatever their length.
class Windows : Immovable {
 public:
  Windows(const Encoded& data, const WindowOptions& options) {
    std::vector<Encoded> owners;
    owners.reserve(data.sequences.size());
    std::vector<Series> series;
    for (const RowList& rows : data.sequences) {
      const Encoded& one = owners.emplace_back(data.select(rows));
      series.push_back({one.inputs, one.targets});
    }
    cases_ = sequences(series, options);
    weights_.assign(cases_.inputs.rows,
                    static_cast<double>(count()) / static_cast<double>(data.rows_with_a_target().size()));
    cases_.weights = weights_;
  }

  /// This rank's share.
  Dataset cases(const Group& group) const {
    const Interval own = Communicator::of(group).share_of(count());
    Dataset share = cases_;
    for (ConstView* view : {&share.inputs, &share.targets, &share.weights})
      *view = slice_rows(*view, own.first * steps(), own.count * steps());
    share.lengths = slice_rows(share.lengths, own.first, own.count);
    share.group = group;
    return share;
  }
  Index steps() const { return cases_.steps; }
  Index count() const { return cases_.lengths.rows; }
  double row_weight() const { return weights_.front(); }

 private:
  Dataset cases_;
  std::vector<double> weights_;
};

/// A rare target, such as a class at the end, may depend on everything before it, so it needs its whole
/// sequence.
Index default_window(const Split& split, Index warm_up) {
  const Encoded& data = split.training;
  const bool is_long = std::ranges::any_of(
      data.sequences, [](const RowList& rows) { return std::ssize(rows) > longest_whole_sequence; });
  const bool targets_are_rare = 20 * std::ssize(data.rows_with_a_target()) < data.inputs.rows();
  return is_long && !targets_are_rare ? std::max<Index>(200, 4 * warm_up) : 0;
}

Summary train_in_windows(Model& model, const Split& split, const FitOptions& fit, TrainOptions options) {
  const Index warm_up = ModelAccess::preprocessing(model).warm_up;
  const WindowOptions cuts{fit.window.value_or(default_window(split, warm_up)), warm_up};
  const Windows training(split.training, cuts);
  require(training.steps() > 1, "a window of 1 step without a warm-up would teach the net no memory");
  if (cuts.window > 0) {
    BackendAccess::log(
        model.network().backend(),
        fmt::format("training on {} windows of {} steps, each {}", training.count(), cuts.window,
                    warm_up > 0 ? fmt::format("after a warm-up of {}", warm_up)
                                : "from the initial state; give a warm-up as long as the series' memory"));
  }
  // It must keep its size beside the loss. A bad value stays as it is, for the message.
  if (options.structural_damping > 0) options.structural_damping *= training.row_weight();
  if (!split.validation) return train(model.network(), training.cases(fit.group), options);
  return train(model.network(), training.cases(fit.group), Windows(*split.validation, cuts).cases(fit.group),
               options);
}

}  // namespace

Fit fit_in_time(Model& model, const TableData& table, const FitOptions& options) {
  const Split split =
      split_in_time(encode(model, table, Targets::needed), ModelAccess::preprocessing(model), options);
  const Index rows = std::ssize(split.training.rows_with_a_target());
  Summary summary = train_in_windows(model, split, options, with_decay(model, options.training, rows, false));
  return {std::move(summary), measure(model, split.training),
          split.validation ? std::optional(measure(model, *split.validation)) : std::nullopt};
}

}  // namespace hf
