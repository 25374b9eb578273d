#pragma once

#include "reco/rows.hpp"

namespace trigfarm::hgcal {

enum Group : u8 { hit_rows, packet_rows, digi_rows };

/// The flags as published, in one byte.
enum Flag : u8 { good = 1, from_tot = 2, merged = 4 };

/// The flags as the table shows them.
constexpr u32 table_flags(u8 flags) { return bits<0, 0>(flags) | (bits<2, 1>(flags) << 16); }

// clang-format off
struct HitFed : Column<u32, hit_rows, true> { static constexpr auto name = "hgcal_hits.fed"; };
struct HitId : Column<u32, hit_rows> { static constexpr auto name = "hgcal_hits.det_id"; };
struct Layer : Column<u8, hit_rows, true> { static constexpr auto name = "hgcal_hits.layer"; };
struct Amplitude : Column<float, hit_rows, true> { static constexpr auto name = "hgcal_hits.amplitude"; };
struct Energy : Column<float, hit_rows> { static constexpr auto name = "hgcal_hits.energy"; };
struct SigmaNoise : Column<float, hit_rows, true> { static constexpr auto name = "hgcal_hits.sigma_noise"; };
struct SignalOverNoise : Column<float, hit_rows, true> { static constexpr auto name = "hgcal_hits.signal_over_noise"; };
struct Time : Column<float, hit_rows> { static constexpr auto name = "hgcal_hits.time"; };
struct TimeError : Column<float, hit_rows, true> { static constexpr auto name = "hgcal_hits.time_error"; };
struct Flags : Column<u8, hit_rows> { static constexpr auto name = "hgcal_hits.flags"; };
struct PacketFed : Column<u32, packet_rows> { static constexpr auto name = "hgcal_packets.fed"; };
struct PacketBlock : Column<u16, packet_rows> { static constexpr auto name = "hgcal_packets.block"; };
struct PacketEcond : Column<u8, packet_rows> { static constexpr auto name = "hgcal_packets.econd"; };
struct PacketDigis : Column<u16, packet_rows> { static constexpr auto name = "hgcal_packets.digis"; };
struct DigiIndex : Column<u16, digi_rows> { static constexpr auto name = "hgcal_digis.index"; };
struct DigiTctp : Column<u8, digi_rows> { static constexpr auto name = "hgcal_digis.tctp"; };
struct DigiAdcm1 : Column<u16, digi_rows> { static constexpr auto name = "hgcal_digis.adcm1"; };
struct DigiAdc : Column<u16, digi_rows> { static constexpr auto name = "hgcal_digis.adc"; };
struct DigiTot : Column<u16, digi_rows> { static constexpr auto name = "hgcal_digis.tot"; };
struct DigiToa : Column<u16, digi_rows> { static constexpr auto name = "hgcal_digis.toa"; };
struct DigiCm : Column<u16, digi_rows> { static constexpr auto name = "hgcal_digis.cm"; };
// clang-format on

struct Schema {
  static constexpr std::array groups{RowGroup{"hgcal_hits", "hgcal_hits"},
                                     RowGroup{"hgcal_packets", "hgcal_digis", false},
                                     RowGroup{"hgcal_digis", "hgcal_digis", false}};
  using Columns = std::tuple<HitFed, HitId, Layer, Amplitude, Energy, SigmaNoise, SignalOverNoise, Time, TimeError,
                             Flags, PacketFed, PacketBlock, PacketEcond, PacketDigis, DigiIndex, DigiTctp, DigiAdcm1,
                             DigiAdc, DigiTot, DigiToa, DigiCm>;
};

}  // namespace trigfarm::hgcal
