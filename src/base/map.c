#include "base/map.h"

typedef struct osc_slot {
  uint64_t key;
  size_t index_plus_one; /* 0 in a free slot */
} osc_slot;

static osc_slot *slot_for(const osc_map *map, uint64_t key) {
  uint64_t spread = (key ^ key >> 32) * 0x9e3779b97f4a7c15U;
  size_t at = spread >> (64 - __builtin_ctzll(map->capacity));
  while (map->slots[at].index_plus_one && map->slots[at].key != key)
    at = (at + 1) & (map->capacity - 1);
  return &map->slots[at];
}

size_t osc_map_get(const osc_map *map, uint64_t key) {
  return map->count ? slot_for(map, key)->index_plus_one - 1 : OSC_NONE;
}

static bool grow(osc_arena *arena, osc_map *map) {
  osc_map grown = {.count = map->count, .capacity = OSC_MAX(map->capacity * 2, 16)};
  grown.slots = osc_resize(arena, NULL, grown.capacity, sizeof(osc_slot));
  if (!grown.slots)
    return false;
  memset(grown.slots, 0, grown.capacity * sizeof(osc_slot));
  for (size_t i = 0; i < map->capacity; i++)
    if (map->slots[i].index_plus_one)
      *slot_for(&grown, map->slots[i].key) = map->slots[i];
  osc_free(arena, map->slots);
  *map = grown;
  return true;
}

bool osc_map_put(osc_arena *arena, osc_map *map, uint64_t key, size_t index) {
  if (map->count * 2 >= map->capacity && !grow(arena, map))
    return false;
  osc_slot *slot = slot_for(map, key);
  map->count += slot->index_plus_one == 0;
  *slot = (osc_slot){key, index + 1};
  return true;
}

/* Strings whose hashes collide take the next free hash value. Leaves `hash` at the match, or at that free value. */
static size_t probe(const osc_names *names, osc_str name, uint64_t *hash) {
  for (*hash = osc_str_hash(name);; ++*hash) {
    size_t index = osc_map_get(&names->by_hash, *hash);
    if (index == OSC_NONE || osc_str_equal(names->strings.items[index], name))
      return index;
  }
}

size_t osc_names_find(const osc_names *names, osc_str name) {
  uint64_t hash;
  return probe(names, name, &hash);
}

size_t osc_names_add(osc_arena *arena, osc_names *names, osc_str name) {
  uint64_t hash;
  size_t index = probe(names, name, &hash);
  if (index != OSC_NONE)
    return index;
  index = names->strings.count;
  osc_str copy = osc_copy(arena, name);
  if (arena->failed || !OSC_PUSH(arena, &names->strings, copy) || !osc_map_put(arena, &names->by_hash, hash, index))
    return OSC_NONE;
  return index;
}

size_t osc_names_add_parts(osc_arena *arena, osc_names *names, const osc_str *parts, size_t part_count) {
  size_t needed = 0;
  for (size_t i = 0; i < part_count; i++)
    needed += sizeof(uint32_t) + parts[i].size;
  if (!OSC_RESERVE(arena, &names->joined, needed))
    return OSC_NONE;
  char *at = names->joined.items;
  for (size_t i = 0; i < part_count; i++) {
    uint32_t size = (uint32_t)parts[i].size;
    at = mempcpy(at, &size, sizeof size);
    at = parts[i].size ? mempcpy(at, parts[i].data, parts[i].size) : at;
  }
  names->joined.count = needed;
  return osc_names_add(arena, names, osc_bytes_str(&names->joined));
}
