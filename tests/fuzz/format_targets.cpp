#include <sys/mman.h>
#include <unistd.h>

#include "common/checksum.hpp"
#include "conditions/payload.hpp"
#include "fuzz/targets.hpp"
#include "readout/fragments.hpp"
#include "readout/raw_file.hpp"
#include "readout/slice_builder.hpp"
#include "results/result_file.hpp"
#include "support/archive_writer.hpp"
#include "support/world.hpp"

namespace trigfarm::test {
namespace {

/// Whether `parse` takes its input; a refusal must be an Error.
bool accepts(const std::function<bool()>& parse) {
  try {
    return parse();
  } catch (const Error&) {
    return false;
  }
}

bool walks_cleanly(Bytes payload) {
  std::vector<Fragment> fragments;
  const WalkResult walk = walk_payload(payload, fragments);
  std::size_t covered = walk.unread;
  for (const Fragment& fragment : fragments) {
    require(fragment.bytes.data() == payload.data() + covered, "the fragments follow each other");
    covered += fragment.bytes.size();
  }
  require(covered == payload.size(), "every byte is in a fragment, or reported as lost");
  std::ignore = trigger_info(fragments);
  std::vector<EventFault> faults;
  check_fragments(fragments, faults);
  return !walk.fault && faults.empty();
}

/// A selector byte, a size, and a message.
void append_message(ByteVector& out, u8 source, const wire::DataHeader& header, const std::vector<u64>& events) {
  ByteVector message;
  append(message, header);
  for (const u64 event : events) append_record(message, make_record({1, event}, 1, {}));
  out.insert(out.end(), {source, static_cast<u8>(message.size())});
  append_bytes(out, message);
}

void expand_all_tables(const BatchReader& batch) {
  std::vector<std::size_t> odd_rows;
  for (std::size_t row = 1; row < batch.events(); row += 2) odd_rows.push_back(row);
  require(BatchReader{select_events(batch, odd_rows)}.events() == odd_rows.size(), "a selection is a sound batch");
  for (const char* table :
       {"events", "faults", "strip_clusters", "strip_digis", "ecal_hits", "ecal_digis", "hgcal_hits", "hgcal_digis"}) {
    rows_of(table, {batch});
  }
}

/// Makes the checksums of a file with one batch right again, so that a mutation reaches the parsers behind them.
void mend_checksums(ByteVector& file) {
  constexpr std::size_t frame = 32;
  if (file.size() < 2 * frame) return;
  const Bytes rest = Bytes{file}.subspan(2 * frame);
  const std::size_t json_size = std::min<std::size_t>(load<u32>(file, frame + 4), rest.size());
  store(file, frame + 16, crc32c(rest.first(json_size)));
  store(file, frame + 20, crc32c(rest.subspan(json_size)));
  for (const std::size_t start : {std::size_t{0}, frame})
    store(file, start + 28, crc32c(Bytes{file}.subspan(start, 28)));
}

}  // namespace

FuzzTarget framing_target() {
  ByteVector legacy;
  ByteVector rocket;
  for (const u32 fed : {51, 1024}) emulator::append_legacy_fragment(legacy, fed, {}, ByteVector(104));
  emulator::append_rocket_fragment(rocket, 7, {}, hex("01"));
  ByteVector frd = frd_file_header({1, 1}, 2, 0);
  append_record(frd, make_record({1, 1}, 1, concatenated({legacy, rocket})));
  append_record(frd, make_record({1, u64{1} << 40}, 1, rocket));
  const ByteVector content = concatenated({rocket, hex("5446 0000 03000000 0100000000000000")});
  ByteVector dth = hex("484f 0100 07000000 01000000 09000000 01000000 06000000 00000000");
  append(dth, crc32c(content));

  const auto memory_file = std::make_shared<File>(fmt::format("/proc/self/fd/{}", ::memfd_create("fuzz", 0)), 2);
  return {{frd, legacy, rocket, concatenated({dth, content})}, [memory_file](Bytes input) {
            walks_cleanly(input);
            memory_file->write_at(0, input);
            memory_file->truncate(input.size());
            return accepts([&] {
              bool sound = true;
              for (const auto file = open_raw_file(memory_file->path()); const auto event = file->next();) {
                sound = sound && event->faults.empty();
                for (const Event::Part& part : event->parts)
                  sound = walks_cleanly(part.record.payload) && part.record.checksum_holds() && sound;
              }
              return sound;
            });
          }};
}

FuzzTarget wire_target() {
  ByteVector seed;
  for (u8 source = 0; source < 3; ++source) {
    append_message(seed, source, {.instance = 1, .horizon_run = 1, .horizon_event = 2}, {1, 2});
    append_message(seed, source, {.instance = 1, .sequence = 1}, {3});
    append_message(seed, source, {.instance = 1, .sequence = 2, .horizon_run = 1, .horizon_event = wire::end_of_run},
                   {});
  }
  return {{seed}, [](Bytes input) {
            SliceBuilder builder{0, 3};
            std::size_t taken = 0;
            bool sound = true;
            while (input.size() >= 2) {
              const u8 selector = input[0];
              const Bytes message = input.subspan(2, std::min<std::size_t>(input[1], input.size() - 2));
              input = input.subspan(2 + message.size());
              const auto header = wire::parse<wire::DataHeader>(message);
              if (!header) continue;
              taken += builder.receive(selector % 3, {*header, message.subspan(sizeof *header)}).records;
              builder.build({bit(selector, 5), bit(selector, 6), bit(selector, 7)});
            }
            builder.build({true, true, true});
            while (builder.next_ready() != nullptr) {
              const BuiltEvent built = builder.take_ready();
              taken -= built.event.parts.size();
              sound = sound && built.event.faults.empty();
              settle(built.debts);
            }
            require(taken == 0, "every record that was taken is in exactly one event");
            for (std::size_t source = 0; source < 3; ++source) {
              const auto ack = builder.take_ack(source);
              require(!ack || ack->done == ack->next, "nothing is owed once all is settled");
              require(builder.waiting_cost(source) == 0 && builder.ready_cost() == 0, "no memory stays accounted for");
            }
            return sound;
          }};
}

FuzzTarget conddb_target() {
  static constexpr std::array types{"SiStripApvGain",       "SiStripBadStrip",
                                    "SiStripNoises",        "SiStripFedCabling",
                                    "EcalADCToGeVConstant", "EcalCondObjectContainer<float>",
                                    "EcalLaserAPDPNRatios", "EcalCondObjectContainer<EcalChannelStatusCode>"};
  // A barrel of zeros is one byte a number. The first byte of an input picks the class, and whether that stands in it.
  const auto with_barrel = [](Bytes tail, std::size_t members) {
    ArchiveWriter writer;
    writer.preamble().preamble().preamble().count(61'200).preamble();
    return concatenated({writer.bytes, ByteVector(61'200 * members), {tail.begin(), tail.end()}});
  };
  const std::vector<ByteVector> seeds{concatenated({{0}, gain_payload(7, {1, 2})}),
                                      concatenated({{1}, bad_strip_payload(7, 700, 90)}),
                                      concatenated({{2}, noise_payload(7, std::vector<u32>(128, 41))}),
                                      concatenated({{3}, cabling_payload(7, 1)}),
                                      hex("04 7f 0112 0000 040ad7233d 048fc2753d"),
                                      hex("05 7f 0112 0000 0000 0210ef 00 0101"),
                                      hex("fe 0000 0101 00 000000 0000 0101 00 0000 0000 0105 0106 0107")};
  return {seeds, [=](Bytes input) {
            if (input.empty()) return false;
            const Bytes rest = input.subspan(1);
            const ByteVector payload = input[0] == 0xFE ? with_barrel(rest, 3) : ByteVector{rest.begin(), rest.end()};
            return accepts([&] {
              Archive archive{payload, "fuzz"};
              decode_payload(types.at(input[0] % types.size()), archive,
                             [](auto, const auto& cells) { require(!cells.empty(), "a row has cells"); });
              return true;
            });
          }};
}

FuzzTarget results_target() {
  const World world;
  world.generate(0.0001);
  world.write("conditions/ecal/channel_map.csv", "fed,channel,det_id\n2610,0,838928402\n");
  std::vector<Event> events = world.events(2);
  events[1].faults.push_back({0, DaqFault::missing_source});
  ResultFileWriter writer{world.path("seed.tfr")};
  writer.append(world.run(events).front().batch());
  writer.close();
  const MappedFile seed{world.path("seed.tfr")};
  return {{{seed.bytes().begin(), seed.bytes().end()}}, [](Bytes input) {
            ByteVector file{input.begin(), input.end()};
            if (file.size() % 16 != 1) mend_checksums(file);
            return accepts([&] {
              ResultFileReader reader{"fuzz", file, nullptr, ResultFileReader::Verify::everything};
              while (const auto batch = reader.next()) expand_all_tables(*batch);
              return reader.torn_bytes() == 0;
            });
          }};
}

}  // namespace trigfarm::test
