#include "hf/net/data/term_reader.hpp"

#include <cmath>

#include "hf/net/layer/host_rows.hpp"
#include "hf/solver/linear/linear_operator.hpp"

namespace hf {
namespace {

constexpr double no_target = std::numeric_limits<double>::quiet_NaN();

// Only outside [0, 1] is t^2 - t positive.
bool are_probabilities(Backend& backend, const Tensor& values) {
  const Buffer excess = Buffer::like(backend, values);
  backend.run(op::Multiply{values, values, excess});
  backend.run(op::Scale{values, op::add_to(excess), -1});
  backend.run(op::Activate{ActivationKind::relu, excess, {}, excess});
  return Vectors(backend).dot(excess, {}) == 0;
}

}  // namespace

TermTally& TermTally::operator+=(const TermTally& other) {
  return *this = {targets + other.targets, rows + other.rows,          weights + other.weights,
                  scales + other.scales,   has_gaps || other.has_gaps, has_weights || other.has_weights};
}

TermReader::TermReader(Backend& backend, const Layout& layout, const Term& term, Index rows,
                       const ConstView& targets, const ConstView& output_weights)
    : backend_(backend),
      term_(term),
      targets_(targets),
      scales_(output_weights),
      dtype_(layout.dtype()),
      limit_(largest_finite(dtype_)),
      width_(layout.width_of(term.node)),
      has_labels_(is(LossKind::softmax) && targets.cols == 1) {
  const std::string owner = term.node == plant_node ? fmt::format("the plant has {} states", width_)
                            : term.node == layout.last_layer() ? fmt::format("the net has {} outputs", width_)
                                                               : fmt::format("it has {} units", width_);
  if (!is_absent(scales_)) validate_scales(rows, owner);
  if (!term.takes_targets()) return;
  validate_view(backend_, targets_, "targets");
  require(targets_.rows == rows, "there are {} rows of inputs, but {} of targets", rows, targets_.rows);
  const std::optional<Index>& wanted = term_.loss.target_count;
  require(has_labels_ || targets_.cols == wanted.value_or(width_), "{}, but the targets have {} columns",
          wanted ? fmt::format("the loss '{}' takes {} targets", term_.loss.name, *wanted) : owner,
          targets_.cols);
}

void TermReader::validate_scales(Index rows, const std::string& owner) {
  validate_view(backend_, scales_, "output_weights");
  require(!is(LossKind::custom_row), "the loss '{}' takes whole rows, so it cannot have output_weights",
          term_.loss.name);
  if (scales_.cols != width_ && scales_.rows == width_) scales_ = as_row(scales_);
  require(scales_.cols == width_ && (scales_.rows == 1 || scales_.rows == rows),
          "{}, so output_weights must be {} numbers or {} x {}, not {} x {}", owner, width_, rows, width_,
          scales_.rows, scales_.cols);
}

void TermReader::describe(BatchForm& form) const {
  const Index steps = form.steps();
  form.parts.insert(form.parts.end(), {{has_labels_ ? DType::i32 : dtype_, targets_.cols, steps},
                                       {dtype_, 1, steps},
                                       {dtype_, keeps_scales() ? targets_.cols : 0, steps}});
}

TermRows TermReader::read(std::span<const Index> rows, Matrix values, Matrix weights) const {
  TermRows read{std::move(values), std::move(weights), {}};
  if (scales_.rows == 1) {
    const Matrix one = to_matrix(backend_, scales_);
    read.scales = to_matrix(backend_, ConstView(one.data(), std::ssize(rows), width_, 0));
  } else {
    read.scales = read_rows(backend_, scales_, rows);
  }
  TermTally& tally = read.tally;
  for (Index k = 0; k < std::ssize(rows); ++k) {
    double& weight = read.weights(k, 0);
    if (term_.takes_targets())
      prepare_row(rows[k], weight, row_of(read.values, k), row_of(read.scales, k), tally);
    tally.rows += weight > 0 ? 1 : 0;
    tally.weights += weight;
    weight *= term_.weight;
    tally.has_weights = tally.has_weights || weight != 1;
  }
  if (!term_.takes_targets()) tally.targets = tally.rows;
  return read;
}

std::optional<TermTally> TermReader::copy_if_plain(Interval rows, const Tensor& values,
                                                   const Tensor& weights) const {
  if (!term_.takes_targets() || term_.weight != 1 || !is_absent(scales_)) return std::nullopt;
  const ConstView given = slice_rows(targets_, rows.first, rows.count);
  if (has_labels_) {
    const Matrix labels = to_matrix(backend_, given);
    const auto is_class = [&](double x) {
      return x >= 0 && x < static_cast<double>(width_) && x == std::floor(x);
    };
    if (!std::ranges::all_of(labels, is_class)) return std::nullopt;
    copy_in(backend_, labels, values);
  } else if (is(LossKind::softmax) || !copy_if_finite(backend_, given, values) ||
             (term_.loss.takes_logits() && !are_probabilities(backend_, values))) {
    return std::nullopt;
  }
  backend_.run(op::Fill{weights, 1});
  return TermTally{values.size(), rows.count, static_cast<double>(rows.count)};
}

void TermReader::prepare_row(Index row, double& weight, std::span<double> targets, std::span<double> scales,
                             TermTally& tally) const {
  if (weight > 0) {
    if (!scales.empty()) check_range("output weight", scales_.rows == 1 ? 0 : row, scales, 0, limit_);
    weight *=
        has_labels_ ? prepare_label(row, targets[0], scales) : prepare_targets(row, targets, scales, tally);
  }
  const Index present = std::ranges::count_if(targets, [](double t) { return !std::isnan(t); });
  if (weight > 0 && present > 0) {
    tally.targets += present;
    return;
  }
  // A row that does not count gets harmless values, because 0 times an overflow would be NaN.
  weight = 0;
  std::ranges::fill(targets, has_labels_ ? ignore_label : no_target);
  std::ranges::fill(scales, 0);
}

double TermReader::prepare_label(Index row, double label, std::span<const double> scales) const {
  if (std::isnan(label) || label == ignore_label) return 0;
  require(label == std::floor(label) && std::abs(label) < 1e15,
          "the label in row {} (from 0) is {}, which is not a class number", row, label);
  if (label < 0 || label >= static_cast<double>(width_)) reject_label(row, static_cast<Index>(label), width_);
  return scales.empty() ? 1 : scales[static_cast<std::size_t>(label)];
}

double TermReader::prepare_targets(Index row, std::span<double> targets, std::span<const double> scales,
                                   TermTally& tally) const {
  const bool are_chances = term_.loss.takes_logits();
  tally.has_gaps |=
      check_range("target", row, targets, are_chances ? 0 : -limit_, are_chances ? 1 : limit_, true);
  for (std::size_t col = 0; col < scales.size(); ++col) {
    if (scales[col] == 0) targets[col] = no_target;
    if (!std::isnan(targets[col])) tally.scales += scales[col];
    if (is(LossKind::softmax)) targets[col] *= scales[col];
  }
  if (!is(LossKind::softmax)) return 1;
  // Loss and curvature are both proportional to the targets' sum, so it becomes part of the row's weight.
  double mass = 0;
  for (const double target : targets) mass += std::isnan(target) ? 0 : target;
  for (double& target : targets) target /= mass;
  return mass;
}

bool copy_if_finite(Backend& backend, const ConstView& source, const Tensor& target) {
  if (source.memory != Memory::device || !is_floating(source.dtype)) return false;
  copy_in(backend, source, target);
  return std::isfinite(Vectors(backend).dot(target, {}));
}

bool check_range(std::string_view what, Index row, std::span<const double> values, double low, double high,
                 bool may_be_missing) {
  bool has_gaps = false;
  for (std::size_t col = 0; col < values.size(); ++col) {
    const double value = values[col];
    if (value >= low && value <= high) continue;
    require(may_be_missing && std::isnan(value),
            "the {} in row {}, column {} (from 0) is {}, but must be {}{}", what, row, col, value,
            high == 1                            ? "from 0 to 1"
            : high == largest_finite(DType::f32) ? "a finite f32"
                                                 : "finite",
            low == 0 && high > 1 ? " and 0 or more" : "");
    has_gaps = true;
  }
  return has_gaps;
}

}  // namespace hf
