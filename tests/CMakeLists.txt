file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(trigfarm_test_support STATIC ${support_sources} fuzz/detector_targets.cpp fuzz/format_targets.cpp)
target_include_directories(trigfarm_test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(trigfarm_test_support PUBLIC trigfarm_daemon trigfarm_emulator trigfarm_gpu trigfarm_recording)

if(TRIGFARM_FUZZ)
  add_executable(trigfarm_fuzz fuzz/main.cpp)
  target_link_libraries(trigfarm_fuzz PRIVATE trigfarm_test_support)
  target_link_options(trigfarm_fuzz PRIVATE -fsanitize=fuzzer)
  return()
endif()

# Not linked: this keeps the fuzzers' entry point compiling, and known to clang-tidy.
add_library(trigfarm_fuzz_entry OBJECT fuzz/main.cpp)
target_link_libraries(trigfarm_fuzz_entry PRIVATE trigfarm_test_support)

find_package(GTest REQUIRED)
file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(trigfarm_tests ${test_sources})
target_compile_options(trigfarm_tests PRIVATE -O0 -Wno-dangling-else) # GoogleTest's macros hold an else.
target_link_libraries(trigfarm_tests PRIVATE trigfarm_test_support GTest::gtest_main)
