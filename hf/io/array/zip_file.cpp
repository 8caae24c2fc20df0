#include "hf/io/array/zip_file.hpp"

#include <algorithm>
#include <cstdio>

#include <minizip/unzip.h>

#include "hf/core/base/require.hpp"
#include "hf/io/file/text_encoding.hpp"

namespace hf {
namespace {

/// minizip's own functions work on any FILE, so only the opening differs.
unzFile open_in_memory(std::string& bytes) {
  zlib_filefunc64_def functions{};
  fill_fopen64_filefunc(&functions);
  functions.opaque = &bytes;
  functions.zopen64_file = [](void* opaque, const void* /*path*/, int /*mode*/) -> void* {
    auto& memory = *static_cast<std::string*>(opaque);
    return fmemopen(memory.data(), memory.size(), "r");
  };
  return unzOpen2_64("", &functions);
}

}  // namespace

ZipFile::ZipFile(std::string bytes, std::string source)
    : bytes_(std::move(bytes)), source_(std::move(source)), archive_(open_in_memory(bytes_), unzClose) {
  unz_global_info64 all{};
  require_whole(unzGetGlobalInfo64(archive_.get(), &all) == UNZ_OK);
  Decoder utf8("UTF-8");
  std::string name(std::size_t{1} << 16, '\0');
  for (std::uint64_t k = 0; k < all.number_entry; ++k) {
    unz_file_info64 entry{};
    require_whole((k == 0 ? unzGoToFirstFile : unzGoToNextFile)(archive_.get()) == UNZ_OK &&
                  unzGetCurrentFileInfo64(archive_.get(), &entry, name.data(), name.size(), nullptr, 0,
                                          nullptr, 0) == UNZ_OK);
    require((entry.compression_method == 0 || entry.compression_method == Z_DEFLATED) && entry.flag % 2 == 0,
            "{} is encrypted, or packed in a way that NumPy does not use", source_);
    std::string undecoded = name.substr(0, entry.size_filename);
    utf8.decode(undecoded, names_.emplace_back(),
                true);  // NumPy writes UTF-8, and any other name is cut short.
    offsets_.push_back(unzGetOffset64(archive_.get()));
  }
}

void ZipFile::require_whole(bool holds) const {
  require(holds, "{} is cut short or damaged; copy or write it again", source_);
}

void ZipFile::open(std::size_t position) {
  require_whole(unzSetOffset64(archive_.get(), offsets_[position]) == UNZ_OK &&
                unzOpenCurrentFile(archive_.get()) == UNZ_OK);
}

void ZipFile::read(std::string& bytes, std::size_t count, const std::string& source) {
  constexpr std::size_t block = std::size_t{1} << 18;
  for (int got = 1; count > 0 && got > 0; count -= got) {
    const std::size_t size = bytes.size();
    bytes.resize(size + std::min(count, block));
    got = unzReadCurrentFile(archive_.get(), bytes.data() + size, bytes.size() - size);
    require(got > 0 || (got == 0 && unzCloseCurrentFile(archive_.get()) == UNZ_OK),
            "{} is damaged: its checksum does not match; copy or write it again", source);
    bytes.resize(size + got);
  }
}

}  // namespace hf
