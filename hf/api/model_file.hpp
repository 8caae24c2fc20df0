#pragma once

// Models and networks are stored as safetensors files, which open on any backend.

#include <filesystem>

#include "hf/api/model.hpp"

namespace hf {

/// Replace the file in one step: a failure leaves what was there before. The file also holds the state of a
/// resumable run, and any text of yours. In such a run's callback, it gets the best weights so far.
void save(const Model& model, const std::filesystem::path& path, const std::string& note = {});
void save(const Network& network, const std::filesystem::path& path, const std::string& note = {});
std::string saved_note(const std::filesystem::path& path);

/// What `save` would write.
std::string to_bytes(const Model& model);
std::string to_bytes(const Network& network);

/// Throws InputError if the path cannot be saved to, or holds anything but a model or an empty file. Call it
/// before a long run. Returns the file that the path leads to or, for a pipe or a descriptor, the path
/// itself.
std::filesystem::path check_can_save(const std::filesystem::path& path);

/// Your own functions, which a file knows only by their names.
struct CustomParts {
  std::vector<Activation> activations{};
  std::vector<Loss> losses{};
};

/// Throws InputError if the file is damaged, is from a newer version, or needs a custom part that is not
/// given. The file of a bare network gives a model that takes its columns by position and leaves them
/// unscaled.
Model load_model(const BackendHandle& backend, const std::filesystem::path& path,
                 const CustomParts& parts = {});

Model model_from_bytes(const BackendHandle& backend, std::string bytes, const CustomParts& parts = {});

/// The file of a model gives its network, which expects standardised inputs, and a warning in the log.
Network load_network(const BackendHandle& backend, const std::filesystem::path& path,
                     const CustomParts& parts = {});

}  // namespace hf
