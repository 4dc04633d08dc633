"""What the kernel driver shows in sysfs, for a machine of one CPU and one GPU."""

GPU_ID = 4321  # as in kfd.c
FIRST_SIMD = 1 << 31


def write_topology(root, chip):
    def put(path, text="", **properties):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text + "".join(f"{k} {v}\n" for k, v in properties.items()))

    put("generation_id", "1\n")
    put("system_properties", platform_oem=0, platform_id=0, platform_rev=0)
    put("nodes/0/gpu_id", "0\n")
    put("nodes/1/gpu_id", f"{GPU_ID}\n")
    common = {
        "mem_banks_count": 1,
        "io_links_count": 1,
        "p2p_links_count": 0,
        "cpu_core_id_base": 0,
    }
    common |= {"max_engine_clk_ccompute": 2400}
    put("nodes/0/properties", cpu_cores_count=2, simd_count=0, caches_count=0, **common)
    put("nodes/1/properties", cpu_cores_count=0, caches_count=2, **common, **gpu_properties(chip))
    for node in (0, 1):
        memory = {
            "heap_type": node,
            "size_in_bytes": 16 << 30,
            "flags": 0,
            "width": 64,
            "mem_clk_max": 1300,
        }
        put(f"nodes/{node}/mem_banks/0/properties", **memory)
        link = {"type": 2, "node_from": node, "node_to": 1 - node, "weight": 20, "flags": 1}
        put(f"nodes/{node}/io_links/0/properties", **link, min_bandwidth=312, max_bandwidth=64000)
    for index, kilobytes in enumerate((16, 256)):
        cache = {"processor_id_low": FIRST_SIMD, "level": index + 1, "size": kilobytes, "type": 9}
        put(f"nodes/1/caches/{index}/properties", **cache, cache_line_size=64, sibling_map="1,0")


def gpu_properties(chip):
    is_cdna = chip.startswith("gfx9")
    return {
        "gfx_target_version": int(chip[3:-2]) * 10000 + int(chip[-2], 16) * 100 + int(chip[-1], 16),
        "vendor_id": 0x1002,
        "device_id": 0x74A1 if is_cdna else 0x744C,
        "capability": 0x2280 | is_cdna << 26,  # its doorbells and watch points; SRAM ECC
        "lds_size_in_kb": 64,
        "wave_front_size": 64 if is_cdna else 32,
        "max_waves_per_simd": 8 if is_cdna else 16,
        "simd_per_cu": 4 if is_cdna else 2,
        "simd_count": 32 if is_cdna else 16,
        "simd_id_base": FIRST_SIMD,
        "array_count": 2,
        "simd_arrays_per_engine": 1,
        "cu_per_simd_array": 4,
        "max_slots_scratch_cu": 32,
        "num_xcc": 1,
        "num_gws": 64,
        "num_cp_queues": 8,
        "num_sdma_engines": 2,
        "num_sdma_queues_per_engine": 6,
        "location_id": 1024,
        "drm_render_minor": 128,
        "max_engine_clk_fcompute": 2100,
        "fw_version": 2140,
        "sdma_fw_version": 20,
        "unique_id": 1234,
    }
