#pragma once

#include "hf/api/fit.hpp"
#include "hf/table/table_data.hpp"

namespace hf {

/// hf::fit for a recurrent model.
Fit fit_in_time(Model& model, const TableData& table, const FitOptions& options);

}  // namespace hf
