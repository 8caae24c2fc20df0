#pragma once

// The whole public interface. Headers outside hf/api are internal, and may change.

#include "hf/api/array_file.hpp"
#include "hf/api/backend_handle.hpp"
#include "hf/api/check_derivatives.hpp"
#include "hf/api/curvature.hpp"
#include "hf/api/equations.hpp"
#include "hf/api/error.hpp"
#include "hf/api/export.hpp"
#include "hf/api/fit.hpp"
#include "hf/api/group.hpp"
#include "hf/api/kernels.hpp"
#include "hf/api/matrix.hpp"
#include "hf/api/model.hpp"
#include "hf/api/model_file.hpp"
#include "hf/api/network.hpp"
#include "hf/api/problem.hpp"
#include "hf/api/report.hpp"
#include "hf/api/sequences.hpp"
#include "hf/api/stepper.hpp"
#include "hf/api/table_file.hpp"
#include "hf/api/train.hpp"
