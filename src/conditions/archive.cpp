#include "conditions/archive.hpp"

#include "common/error.hpp"

namespace trigfarm {

Archive::Archive(Bytes bytes, std::string name) : bytes_{bytes}, name_{std::move(name)} {
  if (byte() != 0x7F) refuse("not a portable archive");
  version_ = number<u16>();
  if (version_ < 9) refuse(fmt::format("archive version {} is older than 9", version_));
}

u8 Archive::byte() {
  if (offset_ == bytes_.size()) refuse("the payload ends early");
  return bytes_[offset_++];
}

u64 Archive::read_number(std::size_t width) {
  const u8 size = byte();
  if (size > width) refuse(fmt::format("a size byte of {} in a member of {} bytes", size, width));
  u64 value = 0;
  for (unsigned index = 0; index < size; ++index) value |= u64{byte()} << (8 * index);
  return value;
}

void Archive::skip_bool() {
  const u8 size = byte();
  if (size > 1 || (size == 1 && byte() != 'T')) refuse("not a bool");
}

void Archive::enter(std::string_view type) {
  if (!entered_.insert(type).second) return;
  const u8 tracking = byte();
  const u8 class_version = byte();
  if (tracking != 0 || class_version != 0) refuse(fmt::format("the preamble of {} is not zero", type));
}

std::size_t Archive::count() {
  const auto items = number<u64>();
  if (number<u32>() != 0) refuse("an item version is not zero");
  if (items > bytes_.size() - offset_) refuse(fmt::format("a count of {} exceeds the bytes left", items));
  return items;
}

void Archive::expect_end() const {
  if (offset_ != bytes_.size()) refuse(fmt::format("{} bytes are left over", bytes_.size() - offset_));
}

void Archive::refuse(std::string_view reason) const { fail("{}: offset {}: {}", name_, offset_, reason); }

}  // namespace trigfarm
