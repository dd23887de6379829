// SPDX-License-Identifier: Apache-2.0

function total(sum) {
  for (let i = 0; i < 500000; i++) sum = (Math.imul(sum, sum) + 1) | 0;
  return sum;
}

function checkout(ms) {
  let sum = 3;
  while (process.cpuUsage().user < ms * 1000) sum = total(sum);
}

checkout(Number(process.argv[2]));
