#pragma once

#include "hf/model/split.hpp"
#include "hf/plan/held_out.hpp"

namespace hf {

Metrics measure(const Model& model, const Encoded& data);
/// A block at a time. Every rank of their group calls it.
Metrics measure(const Model& model, const TableRows& rows);
/// Of outputs that are at hand for some of those rows, and have that loss.
Metrics measure(const Model& model, const TableRows& rows, const HeldOut& held_out, double loss);
/// As Model::evaluate.
Metrics measure(const Model& model, const TableData& table, Notices notices);

}  // namespace hf
