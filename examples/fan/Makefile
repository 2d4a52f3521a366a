# From a folder of recordings to firmware on an emulated Cortex-M4. See README.md.
PELLUCID ?= pellucid
PYTHON ?= python3
BUILD ?= build
BOARD := ../firmware
CFLAGS := -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 -std=c99 -Os -Wall -Wextra \
          -ffunction-sections -fdata-sections
LDFLAGS := -T $(BUILD)/board.ld -nostartfiles --specs=nano.specs -Wl,--gc-sections

.PHONY: run
.DELETE_ON_ERROR:

run: $(BUILD)/fan.elf
	qemu-system-arm -M mps2-an386 -display none -serial stdio -no-reboot -kernel $<

$(BUILD)/fan.elf: main.c $(BOARD)/board.c $(BUILD)/fan.c $(BUILD)/later.inc $(BUILD)/board.ld
	arm-none-eabi-gcc $(CFLAGS) $(LDFLAGS) -I$(BUILD) $(filter %.c,$^) -o $@
	arm-none-eabi-size $@

$(BUILD)/fan.c: $(BUILD)/fan.json
	$(PELLUCID) export $< --to c-int --name fan -o $(BUILD)
	$(PELLUCID) verify $(BUILD) $(BUILD)/fan --chip cortex-m4

$(BUILD)/fan.json: $(BUILD)/later.csv
	$(PELLUCID) fit $(BUILD)/fan --window 256 --hop 256 -o $@

# A chip with room for the window, and for the log that stands in for its sensor.
$(BUILD)/board.ld: $(BOARD)/board.ld $(BUILD)/later.csv
	sed 's/= 16K/= 64K/; s/= 2K/= 4K/' $< > $@

# The later log's samples, without its header and its timestamps, as rows of a C array.
$(BUILD)/later.inc: $(BUILD)/later.csv
	sed '1d; s/^[^,]*,\(.*\)/{\1},/' $< > $@

$(BUILD)/later.csv: make_recordings.py
	mkdir -p $(BUILD)
	cd $(BUILD) && $(PYTHON) $(CURDIR)/make_recordings.py
