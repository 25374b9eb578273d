#pragma once

#include "emulator/strip_encoder.hpp"
#include "support/world.hpp"

// A tracker of one module, whose pairs 0 and 1 lie on channels 0 and 1 of FED 50, with a noise of 4 counts.
namespace trigfarm::test {

inline constexpr u32 module_id = 369'098'784;

inline void write_one_module(const World& world) {
  world.configure("[strips]\n");
  world.write("conditions/strips/cabling.csv", "det_id,apv_pair,fed,channel\n369098784,0,50,0\n369098784,1,50,1\n");
  world.write("conditions/strips/noise.csv",
              "det_id,apv,noise_tenths\n369098784,0,40\n369098784,1,40\n369098784,2,40\n369098784,3,40\n");
}

inline ByteVector strip_fragment(Bytes payload, u32 fed = 50) {
  ByteVector fragment;
  emulator::append_legacy_fragment(fragment, fed, {}, payload);
  return fragment;
}

/// 100 counts on each of strips 10 and 11.
inline Event two_strip_event(Section section = {1, 1}, u64 number = 1) {
  Event event = event_with(strip_fragment(emulator::encode_strips({{{{10, 100}, {11, 100}}}})), number);
  event.key.run = section.run;
  event.lumi = section.lumi;
  return event;
}

}  // namespace trigfarm::test
