#pragma once

// hfopt.CustomActivation and hfopt.CustomLoss as the library's parts, and back.

#include "python/bindings/arrays.hpp"

namespace hf::python {

/// The result keeps the Python object alive.
Activation custom_activation_from(nb::handle source);
Loss custom_loss_from(nb::handle source);

/// The object that one of those was made from.
nb::object source_of(const BatchActivation& function);
nb::object source_of(const BatchLoss& function);

}  // namespace hf::python
