# Builds and runs trigfarm without root:  conda env create -f environment.yml; conda activate trigfarm; scripts/build
# For the GPU backend, add cuda-nvcc, cuda-cudart-static and cuda-version=13.
name: trigfarm
channels: [conda-forge, nodefaults]
dependencies:
  - gxx=14
  - cmake>=3.25
  - ninja
  - pkg-config
  - cli11
  - cppzmq
  - fmt
  - gtest
  - isa-l
  - libboost-devel
  - libcurl
  - libsystemd0
  - nlohmann_json
  - openssl
  - prometheus-cpp
  - spdlog>=1.12
  - sqlitecpp
  - tomlplusplus
  - zlib
