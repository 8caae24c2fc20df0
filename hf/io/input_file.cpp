#include "hf/io/input_file.hpp"

#include <algorithm>
#include <system_error>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "hf/core/memory_limit.hpp"
#include "hf/core/require.hpp"

namespace hf {
namespace {

constexpr std::size_t read_block = std::size_t{1} << 18;

[[noreturn]] void reject_unreadable(const std::string& name) {
  reject("cannot read {}: {}", name, std::generic_category().message(errno));
}

}  // namespace

// zlib passes a file that is not gzip through unchanged.
InputFile::InputFile(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : path.string()), file_(nullptr, gzclose) {
  const int descriptor = path == "-" ? dup(STDIN_FILENO) : open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) reject_unreadable(name_);
  if (struct stat status{}; fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode))
    size_ = static_cast<double>(status.st_size);
  file_.reset(gzdopen(descriptor, "rb"));
  if (file_) return;
  close(descriptor);
  throw std::bad_alloc();
}

void InputFile::read_from_file(std::string& bytes, std::size_t count) {
  for (int got = 1; count > 0 && got > 0; count -= std::max(got, 0)) {
    const std::size_t size = bytes.size(), wanted = std::min(count, read_block);
    bytes.resize(size + wanted);
    got = gzread(file_.get(), bytes.data() + size, static_cast<unsigned>(wanted));
    bytes.resize(size + std::max(got, 0));
  }
  int status = Z_OK;
  gzerror(file_.get(), &status);
  if (status == Z_ERRNO) reject_unreadable(name_);
  require(status == Z_OK, "cannot read {}: its gzip data is {}; copy or download it again", name_,
          status == Z_BUF_ERROR ? "cut short" : "damaged");
}

std::string_view InputFile::peek(std::size_t count) {
  if (peeked_.size() < count) read_from_file(peeked_, count - peeked_.size());
  return std::string_view(peeked_).substr(0, count);
}

bool InputFile::read(std::string& bytes, std::size_t count) {
  const std::size_t size = bytes.size(), held = std::min(count, peeked_.size());
  bytes.append(peeked_, 0, held);
  peeked_.erase(0, held);
  read_from_file(bytes, count - held);
  return bytes.size() > size;
}

std::string InputFile::read_all() {
  const auto require_room = [&](double size) {
    require_host_memory(size, "reading " + name_, "use a part of it");
  };
  require_room(size_);
  std::string bytes;
  bytes.reserve(static_cast<std::size_t>(size_) + 2 * read_block);
  while (read(bytes, read_block)) require_room(2 * static_cast<double>(bytes.size()));
  return bytes;
}

std::optional<double> InputFile::share_read() const {
  const auto offset = static_cast<double>(gzoffset(file_.get()));
  return size_ > 0 && offset > 0 ? std::optional(std::min(offset / size_, 1.0)) : std::nullopt;
}

}  // namespace hf
