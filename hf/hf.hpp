#pragma once

// The whole public interface. Headers that are not reached from here are internal, and may change.

#include "hf/core/backend_handle.hpp"
#include "hf/core/error.hpp"
#include "hf/core/group.hpp"
#include "hf/core/kernels.hpp"
#include "hf/core/matrix.hpp"
#include "hf/io/array_file.hpp"
#include "hf/io/model_file.hpp"
#include "hf/io/report.hpp"
#include "hf/io/table_file.hpp"
#include "hf/model/fit.hpp"
#include "hf/model/model.hpp"
#include "hf/net/check_derivatives.hpp"
#include "hf/net/curvature.hpp"
#include "hf/net/kernels.hpp"
#include "hf/net/network.hpp"
#include "hf/net/sequences.hpp"
#include "hf/net/train.hpp"
#include "hf/solver/kernels.hpp"
#include "hf/solver/problem.hpp"
