# From a CSV file to firmware on an emulated Cortex-M4. See README.md.
PELLUCID ?= pellucid
BUILD ?= build
TABLE := ../pump.csv
CFLAGS := -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -std=c99 -Os -Wall -Wextra \
          -ffunction-sections -fdata-sections
LDFLAGS := -T board.ld -nostartfiles --specs=nano.specs -Wl,--gc-sections

.PHONY: run
.DELETE_ON_ERROR:

run: $(BUILD)/pump.elf
	qemu-system-arm -M mps2-an386 -display none -serial stdio -no-reboot -kernel $<

$(BUILD)/pump.elf: main.c board.c board.ld $(BUILD)/pump.c
	arm-none-eabi-gcc $(CFLAGS) $(LDFLAGS) -I$(BUILD) $(filter %.c,$^) -lm -o $@
	arm-none-eabi-size $@

$(BUILD)/pump.c: $(BUILD)/pump.json
	$(PELLUCID) export $< --to c --name pump -o $(BUILD)
	$(PELLUCID) verify $(BUILD) $(TABLE) --cortex-m

$(BUILD)/pump.json: $(TABLE)
	mkdir -p $(BUILD)
	$(PELLUCID) fit $< --target state -o $@
