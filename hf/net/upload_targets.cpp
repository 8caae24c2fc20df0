#include "hf/net/upload_targets.hpp"

#include <cmath>
#include <numeric>

#include "hf/net/host_rows.hpp"

namespace hf {
namespace {

constexpr double no_target = std::numeric_limits<double>::quiet_NaN();

class TargetUploader {
 public:
  TargetUploader(Backend& backend, const Layout& layout, const Term& term, const ConstView& targets,
                 const ConstView& output_weights, std::vector<double> row_weights)
      : backend_(backend),
        term_(term),
        targets_(targets),
        scales_(output_weights),
        dtype_(layout.dtype()),
        limit_(largest_finite(dtype_)),
        rows_(std::ssize(row_weights)),
        width_(layout.width_of(term.node)),
        has_labels_(is(LossKind::softmax) && targets.cols == 1),
        owner_(term.node == plant_node            ? fmt::format("the plant has {} states", width_)
               : term.node == layout.last_layer() ? fmt::format("the net has {} outputs", width_)
                                                  : fmt::format("it has {} units", width_)),
        result_{{}, std::move(row_weights)} {}

  UploadedTargets upload() && {
    std::vector<double>& weights = result_.weights;
    if (!is_absent(scales_)) validate_scales();
    if (!term_.takes_targets()) {
      result_.count = rows_ - std::ranges::count(weights, 0.0);
    } else {
      upload_values();
    }
    result_.mean_weight = std::accumulate(weights.begin(), weights.end(), 0.0) /
                          static_cast<double>(rows_ - std::ranges::count(weights, 0.0));
    if (result_.batch.scales) result_.mean_weight *= sum_of_scales_ / static_cast<double>(result_.count);
    if (term_.weight != 1 || std::ranges::count(weights, 1.0) < rows_) {
      const Buffer& column = result_.batch.weights = Buffer(backend_, dtype_, rows_, 1);
      copy_in(backend_, weights, column);
      if (term_.weight != 1) backend_.run(op::Scale{column, column, term_.weight});
    }
    return std::move(result_);
  }

 private:
  bool is(LossKind kind) const { return term_.loss.kind == kind; }

  void validate_scales() {
    validate_view(backend_, scales_, "output_weights");
    require(!is(LossKind::custom_row), "the loss '{}' takes whole rows, so it cannot have output_weights",
            term_.loss.name);
    if (scales_.cols != width_ && scales_.rows == width_) scales_ = as_row(scales_);
    require(scales_.cols == width_ && (scales_.rows == 1 || scales_.rows == rows_),
            "{}, so output_weights must be {} numbers or {} x {}, not {} x {}", owner_, width_, rows_, width_,
            scales_.rows, scales_.cols);
  }

  Matrix read_scales(Chunk block) const {
    if (is_absent(scales_)) return {block.rows, 0};
    if (scales_.rows > 1) return to_matrix(backend_, slice_rows(scales_, block.first, block.rows));
    const Matrix one = to_matrix(backend_, scales_);
    return to_matrix(backend_, ConstView(one.data(), block.rows, width_, 0));
  }

  void upload_values() {
    validate_view(backend_, targets_, "targets");
    require(targets_.rows == rows_, "there are {} rows of inputs, but {} of targets", rows_, targets_.rows);
    const std::optional<Index>& wanted = term_.loss.target_count;
    require(has_labels_ || targets_.cols == wanted.value_or(width_), "{}, but the targets have {} columns",
            wanted ? fmt::format("the loss '{}' takes {} targets", term_.loss.name, *wanted) : owner_,
            targets_.cols);
    TargetBatch& batch = result_.batch;
    batch.values = Buffer(backend_, has_labels_ ? DType::i32 : dtype_, rows_, targets_.cols);
    // A softmax's class weights become part of the rows' weights.
    if (!is_absent(scales_) && !is(LossKind::softmax)) batch.scales = Buffer::like(backend_, batch.values);
    for (const Chunk block : host_blocks(rows_, std::max(targets_.cols, scales_.cols))) {
      Matrix targets = to_matrix(backend_, slice_rows(targets_, block.first, block.rows)),
             scales = read_scales(block);
      for (Index k = 0; k < block.rows; ++k)
        prepare_row(block.first + k, row_of(targets, k), row_of(scales, k));
      write_block(backend_, targets, batch.values, block);
      write_block(backend_, scales, batch.scales, block);
    }
  }

  void prepare_row(Index row, std::span<double> targets, std::span<double> scales) {
    double& weight = result_.weights[row];
    if (weight > 0) {
      check_range("output weight", scales_.rows == 1 ? 0 : row, scales, 0, limit_);
      weight *= has_labels_ ? prepare_label(row, targets[0], scales) : prepare_targets(row, targets, scales);
    }
    // A row that does not count gets harmless values, because 0 times an overflow would be NaN.
    if (weight == 0 || std::ranges::all_of(targets, [](double t) { return std::isnan(t); })) {
      weight = 0;
      std::ranges::fill(targets, has_labels_ ? ignore_label : no_target);
      std::ranges::fill(scales, 0);
      return;
    }
    result_.count += std::ranges::count_if(targets, [](double t) { return !std::isnan(t); });
  }

  // These two return a factor on the row's weight.

  double prepare_label(Index row, double label, std::span<const double> scales) const {
    if (std::isnan(label) || label == ignore_label) return 0;
    require(label == std::floor(label) && std::abs(label) < 1e15,
            "the label in row {} (from 0) is {}, which is not a class number", row, label);
    if (label < 0 || label >= static_cast<double>(width_))
      reject_label(row, static_cast<Index>(label), width_);
    return scales.empty() ? 1 : scales[static_cast<std::size_t>(label)];
  }

  double prepare_targets(Index row, std::span<double> targets, std::span<const double> scales) {
    const bool are_chances = term_.loss.takes_logits();
    result_.batch.has_gaps |=
        check_range("target", row, targets, are_chances ? 0 : -limit_, are_chances ? 1 : limit_, true);
    for (std::size_t col = 0; col < scales.size(); ++col) {
      if (scales[col] == 0) targets[col] = no_target;
      if (!std::isnan(targets[col])) sum_of_scales_ += scales[col];
      if (is(LossKind::softmax)) targets[col] *= scales[col];
    }
    if (!is(LossKind::softmax)) return 1;
    // Loss and curvature are both proportional to the targets' sum, so it becomes part of the row's weight.
    double mass = 0;
    for (const double target : targets) mass += std::isnan(target) ? 0 : target;
    for (double& target : targets) target /= mass;
    return mass;
  }

  Backend& backend_;
  const Term& term_;
  ConstView targets_, scales_;
  DType dtype_;
  double limit_;
  Index rows_, width_;
  bool has_labels_;
  std::string owner_;
  UploadedTargets result_;
  double sum_of_scales_ = 0;
};

}  // namespace

UploadedTargets upload_targets(Backend& backend, const Layout& layout, const Term& term,
                               const ConstView& targets, const ConstView& output_weights,
                               std::vector<double> row_weights) {
  return TargetUploader(backend, layout, term, targets, output_weights, std::move(row_weights)).upload();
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
