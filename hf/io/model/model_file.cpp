#include "hf/api/model_file.hpp"

#include <cstring>
#include <utility>

#include <nlohmann/json.hpp>
#include <zlib.h>

#include "hf/core/backend/backend_access.hpp"
#include "hf/core/base/require.hpp"
#include "hf/io/file/input_file.hpp"
#include "hf/io/file/output_file.hpp"
#include "hf/io/model/format1_run.hpp"
#include "hf/io/model/model_json.hpp"
#include "hf/io/model/safetensors.hpp"
#include "hf/net/network_state.hpp"

namespace hf {
namespace {

constexpr const char* format_version = "2";
constexpr const char* version_key = "hfopt.version";
constexpr const char* model_key = "hfopt.model";
constexpr const char* checksum_key = "hfopt.crc32";
constexpr const char* note_key = "hfopt.note";

constexpr const char* whitener_name = "hfopt.error_bars";
constexpr std::string_view run_prefix = "hfopt.run.";

/// Over the description, any note, and then the tensors in the order of their names. A run's names count too,
/// since the description does not fix them.
std::string checksum(const safetensors::Contents& contents) {
  uLong crc = 0;
  const auto add = [&](const std::string& bytes) {
    crc = crc32_z(crc, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  };
  add(contents.metadata.at(model_key));
  if (contents.metadata.contains(note_key)) add(contents.metadata.at(note_key));
  for (const auto& [name, array] : contents.arrays) {
    if (name.starts_with(run_prefix)) add(name);
    add(array.bytes);
  }
  return fmt::format("{:08x}", crc);
}

/// `model` is null for a bare network.
std::string serialize(const Network& network, const Model* model, const std::string& note) {
  Checkpoint checkpoint = checkpoint_of(network);
  ModelDescription description{checkpoint.architecture, checkpoint.dtype, {}};
  if (model != nullptr) {
    description.preprocessing = ModelAccess::preprocessing(*model);
    if (const ErrorBars* bars = ModelAccess::error_bars(*model)) description.error_bars = *bars;
    description.is_placeholder = state_of(network).is_placeholder;
  }

  // "format" tells PyTorch's tools that the layouts are theirs.
  safetensors::Contents contents{
      {{"format", "pt"}, {version_key, format_version}, {model_key, to_json(description)}}, {}};
  // A note that is not UTF-8 must not cost the user a trained model.
  using nlohmann::json;
  if (!note.empty())
    contents.metadata[note_key] =
        json::parse(json(note).dump(-1, ' ', false, json::error_handler_t::replace));
  if (description.error_bars) {
    const Matrix& whitener = description.error_bars->whitener;
    contents.arrays[whitener_name] = {
        DType::f64,
        {whitener.rows(), whitener.cols()},
        {reinterpret_cast<const char*>(whitener.begin()), reinterpret_cast<const char*>(whitener.end())}};
  }
  for (auto& [name, array] : checkpoint.run)
    contents.arrays[std::string(run_prefix) + name] = {
        array.dtype, {array.rows, array.cols}, std::move(array.bytes)};
  const std::vector<double>& flat = checkpoint.parameters;
  for (const ParameterTensor& slot : Layout(description.architecture, description.dtype).tensors()) {
    with_real(description.dtype, [&]<class T>() {
      const std::vector<T> values(flat.begin() + slot.range.first,
                                  flat.begin() + slot.range.first + slot.range.count);
      contents.arrays[slot.name] = {
          description.dtype,
          slot.shape,
          {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)}};
    });
  }
  contents.metadata[checksum_key] = checksum(contents);
  return safetensors::serialize(contents);
}

void verify(const safetensors::Contents& contents) {
  const auto& metadata = contents.metadata;
  require(metadata.contains(version_key), "it is a safetensors file, but not an hfopt model");
  require(metadata.at(version_key) == format_version || metadata.at(version_key) == "1",
          "it has format version {}, and hfopt {} reads only versions up to {}; a newer hfopt may open it",
          metadata.at(version_key), version(), format_version);
  require(metadata.contains(model_key) && metadata.contains(checksum_key) &&
              metadata.at(checksum_key) == checksum(contents),
          "it is damaged: its checksum does not match");
}

/// The flat vector grows only by what the file really holds, whatever sizes the description claims.
std::vector<double> read_parameters(const safetensors::Contents& contents,
                                    const ModelDescription& description) {
  std::vector<double> flat;
  for (const ParameterTensor& slot : Layout(description.architecture, description.dtype).tensors()) {
    const auto found = contents.arrays.find(slot.name);
    require(found != contents.arrays.end() && found->second.shape == slot.shape &&
                found->second.dtype == description.dtype,
            "tensor '{}' is missing, or has another shape or type than its layer", slot.name);
    with_real(description.dtype, [&]<class T>() {
      std::vector<T> values(slot.range.count);
      std::memcpy(values.data(), found->second.bytes.data(), found->second.bytes.size());
      flat.insert(flat.end(), values.begin(), values.end());
    });
  }
  return flat;
}

Matrix read_whitener(const safetensors::Contents& contents) {
  const auto found = contents.arrays.find(whitener_name);
  require(
      found != contents.arrays.end() && found->second.dtype == DType::f64 && found->second.shape.size() == 2,
      "tensor '{}' is missing, or is no matrix of F64", whitener_name);
  Matrix whitener(found->second.shape[0], found->second.shape[1]);
  std::ranges::copy(found->second.bytes, reinterpret_cast<char*>(whitener.data()));
  return whitener;
}

std::shared_ptr<const SavedState> take_saved_run(safetensors::Contents& contents, Backend& backend,
                                                 bool is_model) {
  SavedState run;
  for (auto& [name, array] : contents.arrays) {
    if (name.starts_with(run_prefix) && array.shape.size() == 2)
      run[name.substr(run_prefix.size())] = {array.dtype, array.shape[0], array.shape[1],
                                             std::move(array.bytes)};
  }
  if (run.empty()) return nullptr;
  if (contents.metadata.at(version_key) == "1")
    run = migrate_run_of_format_1(backend, std::move(run), is_model);
  return std::make_shared<const SavedState>(std::move(run));
}

Model model_in(safetensors::Contents& contents, const BackendHandle& backend, const CustomParts& parts) {
  ModelDescription description = parse_description(contents.metadata.at(model_key), parts);
  const std::vector<double> flat = read_parameters(contents, description);
  Network network(backend, description.architecture, {.dtype = description.dtype});
  network.set_parameters(flat);
  state_of(network).saved_run =
      take_saved_run(contents, state_of(network).backend, description.preprocessing.has_value());
  state_of(network).is_placeholder = description.is_placeholder;
  if (description.error_bars) description.error_bars->whitener = read_whitener(contents);
  Model model =
      ModelAccess::assemble(description.preprocessing ? *description.preprocessing
                                                      : identity_preprocessing(description.architecture),
                            std::move(network));
  ModelAccess::set_error_bars(model, std::move(description.error_bars));
  return model;
}

/// Of any other file it reads only the start, for the message.
std::string read_model_file(const std::filesystem::path& path) {
  InputFile file(path);
  const std::string start(file.peek(16));
  return safetensors::is_start_of_file(start) ? file.read_all() : start;
}

/// Returns `use(the file's checked contents)`.
template <class Use>
auto with_contents(std::string file, std::string_view name, Use use) {
  try {
    safetensors::Contents contents = safetensors::parse(std::exchange(file, {}));
    verify(contents);
    return use(contents);
  } catch (const InputError& error) {
    reject("cannot open the model {}: {}", name, error.what());
  } catch (const nlohmann::json::exception& error) {
    reject("cannot open the model {}: it is damaged ({})", name, error.what());
  }
}

}  // namespace

void save(const Model& model, const std::filesystem::path& path, const std::string& note) {
  write_file(path, serialize(model.network(), &model, note));
}

void save(const Network& network, const std::filesystem::path& path, const std::string& note) {
  write_file(path, serialize(network, nullptr, note));
}

std::string to_bytes(const Model& model) { return serialize(model.network(), &model, {}); }
std::string to_bytes(const Network& network) { return serialize(network, nullptr, {}); }

std::string saved_note(const std::filesystem::path& path) {
  return with_contents(read_model_file(path), path.string(),
                       [](safetensors::Contents& contents) { return contents.metadata[note_key]; });
}

std::filesystem::path check_can_save(const std::filesystem::path& path) {
  return require_replaceable(path, "an hfopt model", [](std::string_view start) {
    return safetensors::is_start_of_file(start) && start.find("\"hfopt.") != std::string_view::npos;
  });
}

Model load_model(const BackendHandle& backend, const std::filesystem::path& path, const CustomParts& parts) {
  return with_contents(read_model_file(path), path.string(),
                       [&](safetensors::Contents& contents) { return model_in(contents, backend, parts); });
}

Model model_from_bytes(const BackendHandle& backend, std::string bytes, const CustomParts& parts) {
  return with_contents(std::move(bytes), "in memory",
                       [&](safetensors::Contents& contents) { return model_in(contents, backend, parts); });
}

Network load_network(const BackendHandle& backend, const std::filesystem::path& path,
                     const CustomParts& parts) {
  Model model = load_model(backend, path, parts);
  if (!model.is_bare()) {
    BackendAccess::log(backend, fmt::format("warning: {} holds a model, whose network alone takes and gives "
                                            "standardised numbers; for raw rows, use hf::load_model",
                                            path.string()));
  }
  return std::move(model.network());
}

}  // namespace hf
