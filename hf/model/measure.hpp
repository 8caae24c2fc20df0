#pragma once

#include "hf/model/split.hpp"

namespace hf {

Metrics measure(const Model& model, const Encoded& data);
/// A block at a time. Every rank of their group calls it.
Metrics measure(const Model& model, const TableRows& rows);
/// As Model::evaluate.
Metrics measure(const Model& model, const TableData& table, Notices notices);

}  // namespace hf
