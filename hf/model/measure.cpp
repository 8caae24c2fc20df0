#include "hf/model/measure.hpp"

#include <cmath>

#include "hf/core/ranks/communicator.hpp"
#include "hf/model/classifier.hpp"
#include "hf/model/encoder.hpp"
#include "hf/model/series.hpp"

namespace hf {
namespace {

struct Score {
  Index rows = 0;
  double loss = 0;  ///< The mean over those.
  double targets = 0, correct = 0, error_norm = 0;

  void add(const Score& more) {
    if (more.rows == 0) return;
    const double share = static_cast<double>(more.rows) / static_cast<double>(rows + more.rows);
    *this = {rows + more.rows, (1 - share) * loss + share * more.loss, targets + more.targets,
             correct + more.correct, std::hypot(error_norm, more.error_norm)};
  }

  Metrics metrics(const Model& model) const {
    if (ModelAccess::preprocessing(model).is_classification())
      return {.rows = rows, .loss = loss, .accuracy = correct / targets};
    return {.rows = rows, .loss = loss, .rmse = error_norm / std::sqrt(targets)};
  }
};

Score score_of(const Model& model, const Encoded& data) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const std::vector<Variable> answers = preprocessing.answers();
  const Matrix predictions = predict_rows(model.network(), data);
  const Classifier classifier(model, predictions);
  Score score{data.sequences.empty() ? predictions.rows() : std::ssize(data.rows_with_a_target())};
  for (Index row = 0; row < predictions.rows(); ++row) {
    for (Index k = 0; k < data.targets.cols(); ++k) {
      const double target = data.targets(row, k);
      if (std::isnan(target)) continue;
      ++score.targets;
      if (preprocessing.is_classification()) {
        score.correct += classifier.most_likely(row, k) == static_cast<Index>(target) ? 1 : 0;
      } else {
        score.error_norm =
            std::hypot(score.error_norm, answers[k].restore(predictions(row, k)) - data.raw_targets(row, k));
      }
    }
  }
  if (score.targets > 0) score.loss = mean_row_loss(model.network(), data);
  return score;
}

}  // namespace

Metrics measure(const Model& model, const Encoded& data) { return score_of(model, data).metrics(model); }

Metrics measure(const Model& model, const TableRows& rows) {
  Score own, all;
  for (const Interval block : rows.encoder.blocks(rows.own()))
    own.add(score_of(model, rows.encode(block.numbers())));
  for (const Score& each : Communicator::of(rows.group).gather(own)) all.add(each);
  return all.metrics(model);
}

Metrics measure(const Model& model, const TableData& table, Notices notices) {
  if (is_recurrent(model.network())) return measure(model, encode(model, table, Targets::needed, notices));
  return measure(model, TableRows{Encoder(model, table, Targets::needed, notices), Selection(table.rows())});
}

}  // namespace hf
