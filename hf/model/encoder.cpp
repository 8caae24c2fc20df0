#include "hf/model/encoder.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/base/host_threads.hpp"
#include "hf/core/base/machine.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/model/classifier.hpp"
#include "hf/model/series.hpp"
#include "hf/model/time_column.hpp"
#include "hf/net/data/has_target.hpp"
#include "hf/table/column_kind.hpp"

namespace hf {
namespace {

Matrix select_rows(const Matrix& all, const RowList& rows) {
  Matrix chosen(std::ssize(rows), all.cols());
  double* next = chosen.data();
  for (const Index row : rows) next = std::copy_n(all.data() + row * all.cols(), all.cols(), next);
  return chosen;
}

/// Whether the label is still the same as a number, which 007, 1.10 and NA are not.
bool is_plain_number(const std::string& label) {
  const std::optional<double> number = parse_cell(label);
  return number && std::isfinite(*number) && number_as_text(*number) == label;
}

}  // namespace

Encoded Encoded::select(const RowList& rows) const {
  return {select_rows(inputs, rows), select_rows(targets, rows), select_rows(raw_targets, rows)};
}

RowList Encoded::rows_with_a_target() const {
  RowList rows;
  for (Index row = 0; row < targets.rows(); ++row) {
    if (has_target(targets, row)) rows.push_back(row);
  }
  return rows;
}

Encoder::Encoder(const Model& model, const TableData& table, Targets targets, Notices notices)
    : model_(model), table_(table), notices_(notices) {
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  const bool forecasts = preprocessing.horizon > 0;
  roles_ = match_columns(table, preprocessing, forecasts ? Targets::needed : targets);
  input_cols_ = preprocessing.encoded_inputs();
  for (const std::string& note : table.notes) log(note);
  check_all(preprocessing.inputs, roles_.inputs, inputs_, "inputs get the training mean");
  check_all(
      preprocessing.targets, roles_.targets, targets_,
      forecasts ? "targets are not scored, and as inputs repeat the last one" : "targets are not scored");
  require(targets == Targets::unneeded ||
              std::ranges::any_of(targets_, [&](const Coded& target) { return target.missing < rows(); }),
          "{}: every target is missing", table.source);
}

void Encoder::log(const std::string& message) const {
  if (notices_ == Notices::logged) BackendAccess::log(model_.network().backend(), message);
}

void Encoder::check_all(const std::vector<Variable>& variables, const std::vector<Index>& cols,
                        std::vector<Coded>& all, std::string_view fate_of_missing) {
  std::vector<std::string> gaps;
  for (std::size_t k = 0; k < cols.size(); ++k) {
    Coded& coded = all.emplace_back(Coded{variables[k], cols[k], ClassIndex(variables[k].classes)});
    coded.variable.classes.empty() ? check_numbers(coded) : check_classes(coded);
    if (coded.missing > 0) gaps.push_back(fmt::format("{} in {}", coded.missing, coded.variable.name));
  }
  if (!gaps.empty()) log(fmt::format("{}: missing {}: {}", table_.source, fate_of_missing, short_list(gaps)));
}

void Encoder::check_numbers(Coded& coded) const {
  require_numbers(table_, coded.col);
  const Column& column = table_.columns[coded.col];
  const ColumnFacts facts = column.facts();
  coded.missing = rows() - facts.present;
  coded.checksum = facts.mean;
  const DType dtype = model_.network().dtype();
  const auto is_too_far = [&](double x) {
    return std::abs(coded.variable.standardise(x)) > largest_finite(dtype);
  };
  if (facts.present == 0 || !(is_too_far(facts.low) || is_too_far(facts.high))) return;
  const Index row = column.find(is_too_far).value();
  reject("{}: {} is too far from the training data for {}", table_.locate(row, coded.col), column.number(row),
         to_string(dtype));
}

// Only an input's categories have shares, and only they may be unseen.
void Encoder::check_classes(Coded& coded) const {
  constexpr std::size_t most_remembered = 1 << 16;
  const Column& column = table_.columns[coded.col];
  Index unseen = 0, first_unseen = 0;
  column.scan([&](Index row, std::span<const double> numbers) {
    for (const double number : numbers) {
      const std::optional<Index> position = class_in(coded, row, number);
      if (!std::isnan(number) && column.has_one_text_for_each_number() &&
          coded.class_of_number.size() < most_remembered)
        coded.class_of_number.try_emplace(number, position);
      coded.checksum += static_cast<double>(position.value_or(0));
      if (!position && std::isnan(number) && !column.is_word(row)) {
        ++coded.missing;
      } else if (!position && unseen++ == 0) {
        first_unseen = row;
      }
      ++row;
    }
    return true;
  });
  if (unseen == 0) return;
  const std::string place = table_.locate(first_unseen, coded.col), word = excerpt(column.text(first_unseen));
  require(!coded.variable.shares.empty(), "{}: '{}' is not among the model's classes: {}", place, word,
          short_list(coded.variable.classes));
  log(
      fmt::format("{}: the category '{}' was not in the training data; it counts as missing, as do all "
                  "unseen ones ({} row{})",
                  place, word, unseen, unseen == 1 ? "" : "s"));
}

std::optional<Index> Encoder::class_in(const Coded& coded, Index row, double number) const {
  if (const auto known = coded.class_of_number.find(number); known != coded.class_of_number.end())
    return known->second;
  return coded.classes.find(table_.columns[coded.col], row, number);
}

Encoded Encoder::encode(std::span<const Index> rows) const {
  const Index count = std::ssize(rows);
  Encoded encoded{{count, input_cols_}, {count, target_cols()}, {count, target_cols()}};
  const std::vector<Interval> pieces = cut({0, count}, ceil_div(Index{1} << 16, input_cols_ + 1));
  run_on_host(BackendAccess::allowance(model_.network().backend()).host_threads, std::ssize(pieces),
              [&](Index k) {
                encode_block(rows.subspan(pieces[k].first, pieces[k].count), pieces[k].first, encoded);
              });
  return encoded;
}

// A missing input, or an unseen category, leaves zeros, which are the training mean.
void Encoder::encode_block(std::span<const Index> rows, Index first, Encoded& encoded) const {
  const Matrix inputs = table_.numbers_in(rows, roles_.inputs),
               targets = table_.numbers_in(rows, roles_.targets);
  for (Index k = 0; k < std::ssize(rows); ++k) {
    double* slot = encoded.inputs.data() + (first + k) * input_cols_;
    for (Index col = 0; const Coded& input : inputs_) {
      const double number = inputs(col++, k);
      if (input.variable.classes.empty()) {
        *slot = std::isnan(number) ? 0 : input.variable.standardise(number);
      } else if (const std::optional<Index> position = class_in(input, rows[k], number)) {
        std::ranges::transform(input.variable.shares, slot, std::negate());
        slot[*position] += 1;
      }
      slot += input.variable.input_width();
    }
    for (Index col = 0; const Coded& target : targets_) {
      const double number = encoded.raw_targets(first + k, col) = targets(col, k);
      double& coded = encoded.targets(first + k, col++);
      if (target.variable.classes.empty()) {
        coded = std::isnan(number) ? number : target.variable.standardise(number);
      } else {
        const std::optional<Index> position = class_in(target, rows[k], number);
        coded = position ? static_cast<double>(*position) : NAN;
      }
    }
  }
}

std::vector<Interval> Encoder::blocks(Interval rows) const {
  const Index outputs = model_.network().architecture().layers.back().width;
  return cut(rows, std::clamp<Index>((Index{1} << 20) / (input_cols_ + outputs), 1, Index{1} << 16));
}

Selection Encoder::rows_with_a_target() const {
  if (std::ranges::count(targets_, 0, &Coded::missing) > 0) return Selection(rows());
  std::vector<std::uint64_t> marks = Selection::blank_marks(rows());
  for (const Interval block : blocks({0, rows()})) {
    const Matrix targets = encode(block.numbers()).targets;
    for (Index k = 0; k < block.count; ++k) {
      if (has_target(targets, k)) Selection::mark(marks, block.first + k);
    }
  }
  return {std::move(marks), rows()};
}

std::string Encoder::digest() const {
  std::string sums;
  for (const std::vector<Coded>* all : {&inputs_, &targets_}) {
    for (const Coded& coded : *all)
      sums += fmt::format("{} {} {} {} ", coded.missing, coded.checksum, coded.variable.mean,
                          coded.variable.scale);
  }
  return fmt::format("{} rows with the checksum {:04x}", rows(), std::hash<std::string>()(sums) % 0x100'0000);
}

Encoded encode(const Model& model, const TableData& table, Targets targets, Notices notices) {
  const bool in_time = is_recurrent(model.network());
  if (in_time && table.has_filed_columns())
    return encode(model, table.loaded(for_recurrent_model), targets, notices);
  const Encoder encoder(model, table, targets, notices);
  require_host_memory(
      static_cast<double>(table.rows()) * static_cast<double>(encoder.input_cols()) * sizeof(double),
      "encoding " + table.source, "use fewer rows, or leave out a column with many categories");
  Encoded data = encoder.encode(Interval{0, table.rows()}.numbers());
  if (!in_time) return data;
  const Preprocessing& preprocessing = ModelAccess::preprocessing(model);
  data.sequences = find_sequences(table, encoder.sequence_column());
  require_time_order(table, data.sequences);
  arrange_in_time(preprocessing, data);
  const auto is_nan = [](double x) { return std::isnan(x); };
  require(targets == Targets::unneeded || !std::ranges::all_of(data.targets, is_nan),
          "{}: no sequence has a target {}after the warm-up of {} steps", table.source,
          preprocessing.horizon > 0 ? "to forecast " : "", preprocessing.warm_up);
  std::ranges::replace_if(data.inputs, is_nan, 0);
  return data;
}

TableData decode(const Model& model, const Matrix& predictions) {
  const std::vector<Variable> targets = ModelAccess::preprocessing(model).answers();
  const Classifier classifier(model, predictions);
  TableData answers{.source = "the predictions", .has_header = true};
  const auto add_column = [&](const std::string& name, auto add_cell) {
    Column& column = answers.columns.emplace_back(Column::named(name, std::ssize(answers.columns)));
    for (Index row = 0; row < predictions.rows(); ++row) add_cell(column, row);
  };
  for (Index k = 0; k < std::ssize(targets); ++k) {
    const bool are_numbers = std::ranges::all_of(targets[k].classes, is_plain_number);
    add_column(targets[k].name, [&](Column& column, Index row) {
      if (targets[k].classes.empty())
        return column.numbers.push_back(targets[k].restore(predictions(row, k)));
      const std::string& label = targets[k].classes[classifier.most_likely(row, k)];
      are_numbers ? column.add_cell(label) : column.add_word(label);
    });
  }
  for (Index k = 0; k < std::ssize(targets); ++k) {
    for (Index position = 0; position < std::ssize(targets[k].classes); ++position) {
      add_column(fmt::format("p({}={})", targets[k].name, targets[k].classes[position]),
                 [&](Column& column, Index row) {
                   column.numbers.push_back(classifier.probability(row, k, position));
                 });
    }
  }
  return answers;
}

}  // namespace hf
