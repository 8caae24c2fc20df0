#pragma once

#include <filesystem>

#include "hf/api/equations.hpp"
#include "hf/api/fit.hpp"

namespace hf {

// All replace their file in one step.

/// CSV, with a row for each update and a column for each field of Update.
void save_history(const Summary& summary, const std::filesystem::path& path);

/// One HTML page that needs no other file: the model, the course of its training, and its predictions against
/// the targets of `table`.
void save_report(const Model& model, const Fit& fit, const Table& table, const std::filesystem::path& path);

/// The same for a solution of those equations, with pictures of its fields and its residuals.
void save_report(const Solution& solution, const Equations& equations, const std::filesystem::path& path);

// These are as check_can_save, for those two kinds of file.
std::filesystem::path check_can_save_history(const std::filesystem::path& path);
std::filesystem::path check_can_save_report(const std::filesystem::path& path);

}  // namespace hf
