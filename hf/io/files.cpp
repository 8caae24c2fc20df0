#include "hf/io/files.hpp"

#include <atomic>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <system_error>

#include <unistd.h>
#include <zlib.h>

#include "hf/core/require.hpp"

namespace hf {
namespace {

namespace fs = std::filesystem;

std::string last_error() { return std::generic_category().message(errno); }

/// A new file beside the destination, which is removed again unless it is committed.
/// A destination such as /dev/null or a pipe must not be replaced, and is written directly.
class Replacement {
 public:
  explicit Replacement(const fs::path& path) : name_(path.string()) {
    static std::atomic<unsigned> serial = 0;
    std::error_code ignored;
    require(!path.empty(), "cannot write a file without a name");
    require(!fs::is_directory(path, ignored), "cannot write {}: it is a folder", name_);
    const bool exists = fs::exists(path, ignored);
    if (!exists || fs::is_regular_file(path, ignored)) {
      destination_ = exists ? fs::canonical(path) : path;  // Through links, so that they stay links.
      temporary_ = destination_.parent_path() / fmt::format(".hfopt-{}-{}.tmp", getpid(), serial++);
    }
    file_ = std::fopen((temporary_.empty() ? path : temporary_).c_str(), "wb");
    if (file_ == nullptr) reject("cannot write {}: {}", name_, last_error());
    if (exists && !temporary_.empty())
      fs::permissions(temporary_, fs::status(path, ignored).permissions(), ignored);
  }

  Replacement(const Replacement&) = delete;
  Replacement& operator=(const Replacement&) = delete;

  ~Replacement() {
    std::fclose(file_);
    if (!temporary_.empty()) std::remove(temporary_.c_str());
  }

  void commit(std::string_view bytes) {
    bool done = std::fwrite(bytes.data(), 1, bytes.size(), file_) == bytes.size() && std::fflush(file_) == 0;
    if (done && !temporary_.empty()) {
      done = fsync(fileno(file_)) == 0 && std::rename(temporary_.c_str(), destination_.c_str()) == 0;
    }
    if (!done) throw Error(fmt::format("writing {} failed: {}", name_, last_error()));
    temporary_.clear();
  }

 private:
  std::string name_;
  fs::path destination_;
  fs::path temporary_;
  std::FILE* file_ = nullptr;
};

}  // namespace

// zlib passes a file that is not gzip through unchanged.
std::string read_file(const fs::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) reject("cannot read {}: {}", path.string(), last_error());
  constexpr unsigned block = 1U << 18;
  std::string bytes;
  for (int count = 1; count > 0;) {
    const std::size_t size = bytes.size();
    bytes.resize(size + block);
    count = gzread(file.get(), bytes.data() + size, block);
    bytes.resize(size + std::max(count, 0));
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO) reject("cannot read {}: {}", path.string(), last_error());
  require(status == Z_OK, "cannot read {}: its gzip data is {}", path.string(),
          status == Z_BUF_ERROR ? "cut short" : "damaged");
  return bytes;
}

void write_file(const fs::path& path, std::string_view bytes) { Replacement(path).commit(bytes); }

void require_writable(const fs::path& path) {
  std::error_code ignored;
  // Opening a pipe would wait for its reader, and closing it would send that reader away.
  if (!fs::is_fifo(path, ignored)) const Replacement trial(path);
}

}  // namespace hf
