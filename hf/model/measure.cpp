#include "hf/model/measure.hpp"

#include <cmath>

#include <fmt/core.h>

#include "hf/core/ranks/communicator.hpp"
#include "hf/model/classifier.hpp"
#include "hf/model/encoder.hpp"
#include "hf/model/series/series.hpp"

namespace hf {
namespace {

/// Weighted sums over some rows.
class Score {
 public:
  explicit Score(const Model& model) : model_(model), answers_(ModelAccess::preprocessing(model).answers()) {
    for (const Variable& answer : answers_)
      targets_.push_back({.classes = std::vector<double>(answer.classes.size())});
  }

  /// `mean_loss` is only called if some row has a target.
  void add(const Matrix& predictions, const Encoded& data, const std::function<double()>& mean_loss) {
    const Classifier classifier(model_, predictions);
    bool has_any = false;
    for (Index row = 0; row < predictions.rows(); ++row) {
      for (Index k = 0; k < data.targets.cols(); ++k) {
        const double target = data.targets(row, k), weight = data.row_weight(row);
        if (std::isnan(target) || weight == 0) continue;
        has_any = true;
        Target& sums = targets_[k];
        sums.weight += weight;
        if (sums.classes.empty()) {
          const double raw = data.raw_targets(row, k);
          sums.error_norm = std::hypot(sums.error_norm,
                                       std::sqrt(weight) * (answers_[k].restore(predictions(row, k)) - raw));
          const double trivial =
              data.trivial_answers.cols() > 0 ? data.trivial_answers(row, k) : answers_[k].mean;
          sums.trivial_norm = std::hypot(sums.trivial_norm, std::sqrt(weight) * (trivial - raw));
        } else {
          sums.correct += classifier.most_likely(row, k) == static_cast<Index>(target) ? weight : 0;
          sums.classes[static_cast<Index>(target)] += weight;
        }
      }
    }
    const auto rows = static_cast<double>(data.sequences.empty() ? predictions.rows()
                                                                 : std::ssize(data.rows_with_a_target()));
    rows_ += rows;
    if (has_any) loss_ += rows * mean_loss();
  }

  void add_up(Communicator& ranks) {
    if (ranks.is_alone()) return;
    std::vector<double*> sums{&rows_, &loss_}, norms;
    for (Target& target : targets_) {
      sums.insert(sums.end(), {&target.weight, &target.correct});
      for (double& count : target.classes) sums.push_back(&count);
      norms.insert(norms.end(), {&target.error_norm, &target.trivial_norm});
    }
    const auto combine = [&](const std::vector<double*>& places, auto join) {
      std::vector<double> own;
      own.reserve(places.size());
      for (double* place : places) own.push_back(std::exchange(*place, 0));
      for (std::size_t k = 0; const double value : ranks.concatenate(own)) {
        double& place = *places[k++ % places.size()];
        place = join(place, value);
      }
    };
    combine(sums, std::plus());
    combine(norms, [](double a, double b) { return std::hypot(a, b); });
  }

  Metrics metrics() const {
    Metrics metrics{.rows = static_cast<Index>(rows_), .loss = loss_ / rows_};
    Target all;
    for (std::size_t k = 0; k < targets_.size(); ++k) {
      const Target& one = targets_[k];
      all = {all.weight + one.weight, all.correct + one.correct, std::hypot(all.error_norm, one.error_norm)};
      const double root = std::sqrt(one.weight);
      metrics.targets.push_back(one.classes.empty() ? TargetScore{answers_[k].name, one.error_norm / root,
                                                                  one.trivial_norm / root, trivial_answer(k)}
                                                    : TargetScore{answers_[k].name, one.correct / one.weight,
                                                                  std::ranges::max(one.classes) / one.weight,
                                                                  "the commonest class"});
    }
    if (targets_.front().classes.empty()) {
      metrics.rmse = all.error_norm / std::sqrt(all.weight);
    } else {
      metrics.accuracy = all.correct / all.weight;
    }
    return metrics;
  }

 private:
  struct Target {
    double weight = 0, correct = 0, error_norm = 0, trivial_norm = 0;
    std::vector<double> classes{};  ///< The weight of each.
  };

  std::string trivial_answer(std::size_t answer) const {
    const Preprocessing& preprocessing = ModelAccess::preprocessing(model_);
    const Index lag =
        preprocessing.naive_lag(static_cast<Index>(answer) / std::max<Index>(preprocessing.horizon, 1));
    return lag == 0   ? "the mean"
           : lag == 1 ? "the last value"
                      : fmt::format("the value of {} steps before", lag);
  }

  const Model& model_;
  std::vector<Variable> answers_;
  double rows_ = 0, loss_ = 0;
  std::vector<Target> targets_;
};

void add_predictions(const Model& model, const Encoded& data, Score& score) {
  score.add(predict_rows(model, data), data, [&] { return mean_row_loss(model.network(), data); });
}

}  // namespace

Metrics measure(const Model& model, const Encoded& data) {
  Score score(model);
  add_predictions(model, data, score);
  return score.metrics();
}

Metrics measure(const Model& model, const TableRows& rows) {
  Score score(model);
  for (const Interval block : rows.encoder.blocks(rows.own()))
    add_predictions(model, rows.encode(block.numbers()), score);
  score.add_up(Communicator::of(rows.group));
  return score.metrics();
}

Metrics measure(const Model& model, const TableRows& rows, const HeldOut& held_out, double loss) {
  const bool is_logistic = model.network().architecture().loss == logistic_loss();
  const Index width = std::ssize(held_out.outputs) / held_out.count();
  Score score(model);
  for (const Interval block : rows.encoder.blocks({0, held_out.count()})) {
    // A softmax's logits have the same most likely class as its probabilities.
    Matrix predictions(block.count, width);
    std::ranges::transform(std::span(held_out.outputs).subspan(block.first * width, block.count * width),
                           predictions.begin(),
                           [&](double output) { return is_logistic ? 1 / (1 + std::exp(-output)) : output; });
    score.add(predictions,
              rows.encode({held_out.cases.begin() + block.first, held_out.cases.begin() + block.end()}),
              [&] { return loss; });
  }
  return score.metrics();
}

Metrics measure(const Model& model, const TableData& table, Notices notices) {
  if (is_recurrent(model.network()))
    return measure(model, encode_series(model, table, Targets::needed, notices));
  return measure(model, TableRows{Encoder(model, table, Targets::needed, notices), Selection(table.rows())});
}

}  // namespace hf
