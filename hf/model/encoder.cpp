#include "hf/model/encoder.hpp"

#include <algorithm>
#include <cmath>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/base/host_threads.hpp"
#include "hf/core/base/require.hpp"
#include "hf/core/base/text.hpp"
#include "hf/model/classifier.hpp"
#include "hf/model/series/series.hpp"
#include "hf/model/signature.hpp"
#include "hf/net/data/has_target.hpp"
#include "hf/table/column_kind.hpp"
#include "hf/table/dates.hpp"

namespace hf {
namespace {

/// Whether the label is still the same as a number, which 007, 1.10 and NA are not.
bool is_plain_number(const std::string& label) {
  const std::optional<double> number = parse_cell(label);
  return number && std::isfinite(*number) && number_as_text(*number) == label;
}

}  // namespace

Matrix select_rows(const Matrix& all, const RowList& rows) {
  Matrix chosen(std::ssize(rows), all.cols());
  double* next = chosen.data();
  for (const Index row : rows) next = std::copy_n(all.data() + row * all.cols(), all.cols(), next);
  return chosen;
}

Encoded Encoded::select(const RowList& rows) const {
  return {select_rows(inputs, rows), select_rows(targets, rows), select_rows(raw_targets, rows)};
}

void Encoded::add_weights() {
  if (row_weights.cols() > 0) return;
  row_weights = Matrix(inputs.rows(), 1);
  std::ranges::fill(row_weights, 1);
  training_weights = row_weights;
}

RowList Encoded::rows_with_a_target() const {
  RowList rows;
  for (Index row = 0; row < targets.rows(); ++row) {
    if (has_target(targets, row)) rows.push_back(row);
  }
  return rows;
}

Encoder::Encoder(const Model& model, const TableData& table, Targets targets, Notices notices)
    : model_(model), preprocessing_(ModelAccess::preprocessing(model)), table_(table), notices_(notices) {
  const Preprocessing& preprocessing = preprocessing_;
  const bool forecasts = preprocessing.horizon > 0;
  roles_ = match_columns(table, preprocessing, forecasts ? Targets::needed : targets);
  input_cols_ = preprocessing.encoded_inputs();
  for (const std::string& note : table.notes) log(note);
  check_all(preprocessing.inputs, roles_.inputs, inputs_, "inputs get the training mean");
  note_far_inputs();
  if (roles_.weights) hf::require_weights(table, *roles_.weights);
  check_all(preprocessing.targets, roles_.targets, targets_,
            forecasts || targets == Targets::needed ? "targets are not scored" : "");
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
  if (!gaps.empty() && !fate_of_missing.empty())
    log(fmt::format("{}: missing {}: {}", table_.source, fate_of_missing, short_list(gaps)));
}

void Encoder::check_numbers(Coded& coded) const {
  const Column& column = table_.columns[coded.col];
  const Variable& variable = coded.variable;
  if (!variable.date_format) require_numbers(table_, coded.col);
  const ColumnFacts& facts = coded.facts =
      variable.date_format ? check_dates(coded) : facts_without(column, variable.missing_codes);
  coded.missing = rows() - facts.present;
  coded.checksum = facts.mean;
  const DType dtype = model_.network().dtype();
  const auto is_too_far = [&](double x) {
    return std::abs(variable.standardise(variable.unless_code(x))) > largest_finite(dtype);
  };
  if (facts.present == 0 || variable.date_format || !(is_too_far(facts.low) || is_too_far(facts.high)))
    return;
  const Index row = column.find(is_too_far).value();
  reject("{}: {} is too far from the training data for {}", table_.locate(row, coded.col), column.number(row),
         to_string(dtype));
}

ColumnFacts Encoder::check_dates(const Coded& coded) const {
  const Column& column = table_.columns[coded.col];
  std::vector<double> days(rows());
  std::vector<Index> misfits;
  for (Index row = 0; row < rows(); ++row) {
    days[row] = value_in(coded, row, NAN);
    if (std::isnan(days[row]) && !column.is_missing(row) &&
        !parse_date(column.words[row], coded.variable.date_format.value()))
      misfits.push_back(row);
  }
  ColumnFacts facts;
  facts.add(days);
  if (misfits.empty()) return facts;
  const std::string fault =
      fmt::format("{}: '{}' is not a date like those in the training data, or like 2020-03-31",
                  table_.locate(misfits.front(), coded.col), excerpt(column.text(misfits.front())));
  // One word among dates marks a missing one, but many words mean another format.
  const auto is_first_word = [&](Index row) { return column.text(row) == column.text(misfits.front()); };
  require(facts.present > std::ssize(misfits) ||
              (facts.present > 0 && std::ranges::all_of(misfits, is_first_word)),
          "{}", fault);
  log(fault + ", so it counts as missing");
  return facts;
}

// Nothing in the data says what happens half of its range beyond it. A series may drift that far by itself.
void Encoder::note_far_inputs() const {
  constexpr int most_notes = 3;
  if (notices_ == Notices::none || is_recurrent(model_.network())) return;
  int notes = 0;
  for (const Coded& input : inputs_) {
    const auto& [low, high] = std::pair(input.variable.low, input.variable.high);
    const auto is_far = [=, margin = (high - low) / 2](double x) {
      return x < low - margin || x > high + margin;
    };
    if (input.facts.present == 0 || input.variable.scale == 0 ||
        !(is_far(input.facts.low) || is_far(input.facts.high)))
      continue;
    const Column& column = table_.columns[input.col];
    Index count = 0, first = 0;
    column.scan([&](Index row, std::span<const double> numbers) {
      for (const double number : numbers) {
        if (is_far(value_in(input, row, number)) && count++ == 0) first = row;
        ++row;
      }
      return true;
    });
    log(fmt::format("{}: {} is far outside the training data{}, so the prediction may be poor ({} row{})",
                    table_.locate(first, input.col), excerpt(column.text(first)),
                    input.variable.date_format ? "" : fmt::format(", which lay from {:g} to {:g}", low, high),
                    count, count == 1 ? "" : "s"));
    if (++notes == most_notes) return;
  }
}

double Encoder::value_in(const Coded& coded, Index row, double number) const {
  const Variable& variable = coded.variable;
  if (!variable.date_format) return variable.unless_code(number);
  return variable.unless_code(
      parse_date(table_.columns[coded.col].words[row], *variable.date_format).value_or(NAN));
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
  if (unseen == 0 || coded.variable.omits_rare_categories) return;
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
  weigh(rows, encoded);
  return encoded;
}

void Encoder::weigh(std::span<const Index> rows, Encoded& encoded) const {
  const std::vector<double>& of_class = preprocessing_.targets.front().class_weights;
  if (targets_.empty() || (!roles_.weights && of_class.empty())) return;
  encoded.add_weights();
  const Matrix given = roles_.weights ? table_.numbers_in(rows, {&*roles_.weights, 1}) : Matrix();
  for (Index k = 0; k < std::ssize(rows); ++k) {
    if (roles_.weights) encoded.row_weights(k, 0) = given(0, k) / preprocessing_.weights.value().scale;
    const double label = encoded.targets(k, 0);
    encoded.training_weights(k, 0) =
        encoded.row_weights(k, 0) *
        (of_class.empty() || std::isnan(label) ? 1 : of_class[static_cast<Index>(label)]);
  }
}

void Encoder::require_weights() const {
  if (preprocessing_.weights && !roles_.weights)
    reject("{} has no column '{}', which holds the rows' weights", table_.source,
           preprocessing_.weights->name);
}

// A missing input, or an unseen category, leaves zeros, which are the training mean.
void Encoder::encode_block(std::span<const Index> rows, Index first, Encoded& encoded) const {
  const Matrix inputs = table_.numbers_in(rows, roles_.inputs),
               targets = table_.numbers_in(rows, roles_.targets);
  for (Index k = 0; k < std::ssize(rows); ++k) {
    double* slot = encoded.inputs.data() + (first + k) * input_cols_;
    for (Index col = 0; const Coded& input : inputs_) {
      const Variable& variable = input.variable;
      double value = inputs(col++, k);
      if (variable.classes.empty()) {
        value = value_in(input, rows[k], value);
        *slot = std::isnan(value) ? 0 : variable.standardise(value);
      } else if (const std::optional<Index> position = class_in(input, rows[k], value)) {
        std::ranges::transform(variable.shares, slot, std::negate());
        slot[*position] += 1;
        value = 0;
      } else {
        value = NAN;
      }
      slot += variable.own_width();
      for (const Feature& feature : variable.features) *slot++ = feature.input_for(value);
    }
    for (Index col = 0; const Coded& target : targets_) {
      const double number = encoded.raw_targets(first + k, col) =
          target.variable.unless_code(targets(col, k));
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

Matrix Encoder::slopes(std::span<const Index> rows) const {
  const Matrix cells = table_.numbers_in(rows, roles_.inputs);
  Matrix slopes(std::ssize(rows), input_cols_);
  double* slot = slopes.data();
  for (Index k = 0; k < std::ssize(rows); ++k) {
    for (Index col = 0; col < std::ssize(inputs_); ++col) {
      const Variable& variable = inputs_[col].variable;
      const double value = variable.classes.empty() ? value_in(inputs_[col], rows[k], cells(col, k)) : NAN;
      slot = std::fill_n(slot, variable.own_width(), variable.slope_at(value));
      for (const Feature& feature : variable.features) *slot++ = feature.slope_at(value);
    }
  }
  return slopes;
}

std::vector<Interval> Encoder::blocks(Interval rows) const {
  const Index outputs = model_.network().architecture().layers.back().width;
  return cut(rows, std::clamp<Index>((Index{1} << 20) / (input_cols_ + outputs), 1, Index{1} << 16));
}

Selection Encoder::rows_with_a_target() const {
  const bool is_weighted = roles_.weights || !preprocessing_.targets.front().class_weights.empty();
  if (!is_weighted && std::ranges::count(targets_, 0, &Coded::missing) > 0) return Selection(rows());
  std::vector<std::uint64_t> marks = Selection::blank_marks(rows());
  for (const Interval block : blocks({0, rows()})) {
    const Encoded some = encode(block.numbers());
    for (Index k = 0; k < block.count; ++k) {
      if (has_target(some.targets, k) && some.training_weight(k) > 0) Selection::mark(marks, block.first + k);
    }
  }
  Selection found(std::move(marks), rows());
  require(found.count() > 0, "{}: every row with a target has the weight 0", table_.source);
  return found;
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
      add_column(probability_name(targets[k], position), [&](Column& column, Index row) {
        column.numbers.push_back(classifier.probability(row, k, position));
      });
    }
  }
  return answers;
}

}  // namespace hf
