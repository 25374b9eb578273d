#include "reco/hgcal/packet_body.hpp"

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace trigfarm::hgcal {
namespace {

#ifdef __AVX2__

/// x to this power, modulo the CRC's polynomial.
consteval i64 power_of_x(int exponent) {
  u32 value = 1;
  for (; exponent > 0; --exponent) value = times_x(value);
  return value;
}

[[gnu::target("pclmul")]] u32 remainder_of(__m128i value) {
  constexpr i64 polynomial = (i64{1} << 32) | crc_polynomial;
  constexpr i64 reciprocal = 0x1'04D1'01DF;  // x^64 divided by the polynomial.
  const auto upper_times_x64 = _mm_cvtsi64_si128(power_of_x(64));
  for (int fold = 0; fold < 2; ++fold)
    value = _mm_clmulepi64_si128(value, upper_times_x64, 0x01) ^ _mm_move_epi64(value);
  const auto quotient = _mm_clmulepi64_si128(_mm_srli_epi64(value, 32), _mm_cvtsi64_si128(reciprocal), 0);
  return _mm_cvtsi128_si32(value ^
                           _mm_clmulepi64_si128(_mm_srli_epi64(quotient, 32), _mm_cvtsi64_si128(polynomial), 0));
}

/// Returns whether the CRC holds, which is when the polynomial divides the body and its CRC together. As stored, each
/// pair of words is 64 coefficients in order, so the sum needs no pass of its own.
[[gnu::target("pclmul")]] bool put_in_order(const PacketBody& body, std::span<u8> ordered) {
  const std::size_t size = round_up(std::size_t{4} * (body.words + 1), 8);
  const auto first = load<u64>(body.bytes, 0);
  store(ordered, 0, __builtin_bswap64(first));
  std::size_t done = size % sizeof(__m128i);
  __m128i sum = _mm_cvtsi64_si128(static_cast<i64>(first * (done / 8)));
  for (; done < size; done += sizeof(__m128i)) {
    const auto pairs = load<__m128i>(body.bytes, done);
    store(ordered, done, _mm_shuffle_epi8(pairs, _mm_setr_epi8(7, 6, 5, 4, 3, 2, 1, 0, 15, 14, 13, 12, 11, 10, 9, 8)));
    const auto times_x128 = _mm_set_epi64x(power_of_x(192), power_of_x(128));
    sum = _mm_clmulepi64_si128(sum, times_x128, 0x00) ^ _mm_clmulepi64_si128(sum, times_x128, 0x11) ^
          _mm_shuffle_epi32(pairs, _MM_SHUFFLE(1, 0, 3, 2));
  }
  const u32 padding = load<u32>(body.bytes, size - 8) & ((body.words % 2) - 1);
  return remainder_of(sum ^ _mm_cvtsi64_si128(padding)) == 0;
}

#else

bool put_in_order(const PacketBody& body, std::span<u8> ordered) {
  static constexpr CrcTable table = make_crc_table();
  for (u32 index = 0; index <= body.words; ++index)
    store(ordered, std::size_t{4} * index, __builtin_bswap32(body.word(index)));
  return body.crc_holds(table);
}

#endif

}  // namespace

OrderedBody::OrderedBody(Bytes bytes, u32 count) : words{count} {
  if (count < longest_packet) crc_holds_ = put_in_order({bytes, count}, bytes_);
}

}  // namespace trigfarm::hgcal
