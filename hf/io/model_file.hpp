#pragma once

// Models and networks are stored as safetensors files, which open on any backend.

#include <filesystem>

#include "hf/model/model.hpp"

namespace hf {

/// Replace the file in one step: a failure leaves what was there before.
void save(const Model& model, const std::filesystem::path& path);
void save(const Network& network, const std::filesystem::path& path);

/// Throws InputError if the path cannot be saved to. Call it before a long run.
void check_can_save(const std::filesystem::path& path);

/// Throws InputError if the file is damaged, or is from a newer version.
/// The file of a bare network gives a model that takes its columns by position and leaves them unscaled.
Model load_model(const BackendHandle& backend, const std::filesystem::path& path);

/// The file of a model gives its network, which expects standardised inputs.
Network load_network(const BackendHandle& backend, const std::filesystem::path& path);

}  // namespace hf
