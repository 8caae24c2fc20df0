#include "hf/io/file/input_file.hpp"

#include <algorithm>
#include <system_error>
#include <utility>

#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "hf/core/base/machine.hpp"

namespace hf {
namespace {

constexpr std::size_t block_bytes = std::size_t{1} << 18;

[[noreturn]] void reject_unreadable(const std::string& name) {
  reject("cannot read {}: {}", name, std::generic_category().message(errno));
}

std::shared_ptr<z_stream> start_gzip() {
  constexpr int gzip_only = 16;
  std::shared_ptr<z_stream> stream(new z_stream{}, [](z_stream* ended) {
    inflateEnd(ended);
    delete ended;
  });
  if (inflateInit2(stream.get(), MAX_WBITS + gzip_only) != Z_OK) throw std::bad_alloc();
  return stream;
}

}  // namespace

InputFile::InputFile(const std::filesystem::path& path)
    : name_(path == "-" ? "standard input" : path.string()),
      file_(path == "-" ? fdopen(dup(STDIN_FILENO), "rb") : std::fopen(path.c_str(), "rbe"), std::fclose) {
  if (!file_) reject_unreadable(name_);
  if (struct stat status{}; fstat(fileno(file_.get()), &status) == 0 && S_ISREG(status.st_mode))
    size_ = static_cast<double>(status.st_size);
  if (peek(2) != "\x1F\x8B") return;
  gzip_ = start_gzip();
  packed_ = std::exchange(peeked_, {});
  packed_.resize(block_bytes);
  gzip_->next_in = reinterpret_cast<Bytef*>(packed_.data());
  gzip_->avail_in = 2;
}

std::size_t InputFile::read_stored(char* bytes, std::size_t count) {
  const std::size_t got = std::fread(bytes, 1, count, file_.get());
  if (std::ferror(file_.get()) != 0) reject_unreadable(name_);
  stored_read_ += static_cast<double>(got);
  return got;
}

// A gzip file is several members in a row, and zeros or line ends may pad it. zlib's gzread is no use here:
// it ends without an error at a member whose first bytes are damaged.
std::size_t InputFile::read_inflated(char* bytes, std::size_t count) {
  z_stream& stream = *gzip_;
  stream.next_out = reinterpret_cast<Bytef*>(bytes);
  stream.avail_out = static_cast<uInt>(count);
  for (bool is_in_padding = false; stream.avail_out == count;) {
    const bool is_between_members = stream.total_in == 0;
    if (stream.avail_in == 0) {
      stream.next_in = reinterpret_cast<Bytef*>(packed_.data());
      stream.avail_in = static_cast<uInt>(read_stored(packed_.data(), packed_.size()));
    }
    if (is_between_members && stream.avail_in == 0) break;
    if (is_between_members && (*stream.next_in == 0 || *stream.next_in == '\n' || *stream.next_in == '\r')) {
      is_in_padding = true;
      ++stream.next_in;
      --stream.avail_in;
      continue;
    }
    const int status = is_in_padding ? Z_DATA_ERROR : inflate(&stream, Z_NO_FLUSH);
    require(status == Z_OK || status == Z_STREAM_END,
            "cannot read {}: its gzip data is {}; copy or download it again", name_,
            status == Z_BUF_ERROR ? "cut short" : "damaged");
    if (status == Z_STREAM_END) inflateReset(&stream);
  }
  return count - stream.avail_out;
}

void InputFile::read_from_file(std::string& bytes, std::size_t count) {
  for (std::size_t got = 1; count > 0 && got > 0; count -= got) {
    const std::size_t size = bytes.size(), wanted = std::min(count, block_bytes);
    bytes.resize(size + wanted);
    got = gzip_ ? read_inflated(bytes.data() + size, wanted) : read_stored(bytes.data() + size, wanted);
    bytes.resize(size + got);
  }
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
  const auto require_fits = [&](double size) {
    require_host_memory(size, "reading " + name_, "use a part of it");
  };
  require_fits(size_);
  std::string bytes;
  bytes.reserve(static_cast<std::size_t>(size_) + 2 * block_bytes);
  while (read(bytes, block_bytes)) require_fits(2 * static_cast<double>(bytes.size()));
  return bytes;
}

std::optional<double> InputFile::share_read() const {
  const double used = stored_read_ - (gzip_ ? gzip_->avail_in : 0);
  return size_ > 0 && used > 0 ? std::optional(std::min(used / size_, 1.0)) : std::nullopt;
}

}  // namespace hf
