#pragma once

// The first records of a text, from which its layout is told.

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hf/io/records.hpp"

namespace hf {

enum class CellKind { missing, number, word };

/// With either decimal mark.
std::optional<double> number_in(std::string_view cell);
CellKind kind_of(std::string_view cell);

struct Record {
  Index line = 0;
  std::vector<std::string> cells;
  bool starts_with_quote = false;

  std::size_t filled() const { return cells.size() - std::ranges::count(cells, ""); }
  Index count(CellKind kind) const { return std::ranges::count(cells, kind, kind_of); }
};

using Records = std::span<const Record>;

std::vector<Record> sample_records(RecordReader& reader, char separator, Index skipped_lines);

/// The commonest number of cells. The later half, where there are no titles, counts twice, and a tie goes to
/// the wider.
std::size_t usual_width(Records records);

// These compare the first of the records with those below it.

std::vector<std::string_view> cells_below(Records records, std::size_t col);
/// Whether its cell is a word that comes again.
bool is_category(Records records, std::size_t col);
std::vector<std::size_t> words_above_numbers(Records records);
/// For a record without numbers: whether its words are those of the rows, and none stands for a number.
bool resembles_rows(Records records);

}  // namespace hf
