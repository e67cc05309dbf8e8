/* Moves points in and out of five signed limbs, two coordinates to a D register. */

struct table {
  int32_t difference[2][10][2];
  int32_t constants[CONSTANT_WORDS];
};

void LADDER(int32_t state[20][2], const struct table *table, const uint32_t *swaps);

INLINE void ladder(fe result[4], const fe start[2][4], const fe difference[4],
                   const uint32_t *swaps, uint32_t last) {
  static const int positions[6] = POSITIONS, places[2][2][5] = PLACES, rows[10][2] = TABLE_ROWS;
  _Alignas(16) int32_t state[20][2];
  _Alignas(16) struct table table;

  UNROLLED for (int c = 0; c < 4; c++) {
    UNROLLED for (int i = 0; i < 10; i++) {
      int point = i / 5, k = i % 5, row = rows[i][0];
      uint64_t limb = fe_limb(difference[c], 0, positions[row], positions[row + 1]);
      table.difference[c / 2][i][c % 2] = (int32_t)limb << rows[i][1];
      limb = fe_limb(start[point][c], 0, positions[k], positions[k + 1]);
      state[places[point][c / 2][k]][c % 2] = (int32_t)limb;
    }
  }
  SET_CONSTANTS(table.constants);

  LADDER(state, &table, swaps);

  UNROLLED for (int c = 0; c < 4; c++) {
    int64_t limbs[5];
    UNROLLED for (int k = 0; k < 5; k++) {
      int32_t first = state[places[0][c / 2][k]][c % 2], second = state[places[1][c / 2][k]][c % 2];
      limbs[k] = first ^ ((first ^ second) & (int32_t)last);
    }
    result[c] = fe_from_limbs(limbs, positions, 5);
  }
}
