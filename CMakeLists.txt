cmake_minimum_required(VERSION 3.25)
project(trigfarm VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Trigger-farm daemon for CMS-style detectors")

option(TRIGFARM_CUDA "Build the GPU backend, if nvcc is found" ON)
option(TRIGFARM_TESTS "Build the tests" ON)
option(TRIGFARM_FUZZ "Build the libFuzzer targets (needs clang)" OFF)
option(TRIGFARM_WERROR "Treat warnings as errors" OFF)
set(TRIGFARM_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/compilers.cmake)
include(cmake/dependencies.cmake)
add_subdirectory(src)
