# The tables of Wu (2023). Each row has precision, recall and F1 at K = 5, 10, 20, 50 and 100, in per cent.
"4.1":
  title: Pretrained, on the synthetic set
  data: synthetic
  rows:
    Reg:
      run: pretrain-reg
      published: [42.2, 42.2, 42.2, 31.7, 63.4, 42.3, 20.6, 82.5, 33.0, 9.6, 95.6, 17.4, 4.9, 97.9, 9.3]
    Neg-enhanced CL:
      run: pretrain-enhanced-cl
      published: [34.8, 34.8, 34.8, 26.5, 53.0, 35.3, 18.0, 71.9, 28.7, 8.9, 89.1, 16.2, 4.8, 95.2, 9.1]
    CL:
      run: pretrain-cl
      published: [35.4, 35.4, 35.4, 26.9, 53.9, 35.9, 18.2, 72.9, 29.2, 9.0, 90.4, 16.4, 4.8, 96.3, 9.2]
    Interval piano roll:
      run: interval-roll
      published: [36.6, 36.6, 36.6, 27.2, 54.3, 36.2, 17.3, 69.4, 27.7, 7.9, 78.5, 14.3, 4.0, 80.4, 7.7]
"5.1":
  title: Pretrained, on the labelled set
  data: labeled
  rows:
    Reg:
      run: pretrain-reg
      published: [37.3, 19.6, 20.9, 30.8, 28.2, 24.2, 24.5, 38.9, 25.6, 16.5, 58.1, 23.4, 10.6, 71.5, 17.5]
    Neg-enhanced CL:
      run: pretrain-enhanced-cl
      published: [34.4, 18.2, 19.2, 27.3, 24.3, 21.1, 21.5, 33.6, 22.3, 14.5, 51.0, 20.6, 9.7, 65.5, 16.0]
    CL:
      run: pretrain-cl
      published: [33.3, 17.3, 18.5, 27.9, 24.6, 21.4, 22.2, 34.6, 23.0, 14.9, 51.2, 21.1, 9.9, 66.0, 16.4]
    Interval piano roll:
      run: interval-roll
      published: [28.4, 14.7, 15.3, 19.1, 17.9, 14.8, 13.1, 22.6, 13.8, 8.1, 31.9, 11.6, 5.4, 40.7, 9.0]
"5.2":
  title: From scratch, on the labelled set
  data: labeled
  rows:
    Reg:
      run: scratch-reg
      published: [19.6, 9.0, 10.3, 15.4, 12.8, 11.8, 11.8, 18.1, 12.5, 8.6, 30.7, 12.4, 6.5, 45.1, 10.9]
    Neg-enhanced CL:
      run: scratch-enhanced-cl
      published: [30.7, 14.8, 16.4, 24.1, 21.4, 18.6, 19.0, 30.0, 20.0, 13.2, 47.6, 19.0, 9.2, 62.8, 15.3]
    CL:
      run: scratch-cl
      published: [29.5, 13.4, 15.4, 23.2, 19.8, 17.7, 18.0, 27.7, 18.8, 12.4, 44.4, 17.7, 8.9, 61.4, 14.8]
    Interval piano roll:
      run: interval-roll
      published: [28.4, 14.7, 15.3, 19.1, 17.9, 14.8, 13.1, 22.6, 13.8, 8.1, 31.9, 11.6, 5.4, 40.7, 9.0]
"5.3":
  title: Fine-tuned, on the labelled set
  data: labeled
  rows:
    CL → CL:
      run: finetune-cl-cl
      published: [40.1, 18.9, 21.1, 33.2, 27.8, 25.1, 26.7, 40.6, 27.6, 17.4, 60.1, 24.6, 11.4, 75.7, 18.8]
    Reg → Reg:
      run: finetune-reg-reg
      published: [38.7, 20.5, 21.5, 32.2, 29.6, 25.2, 26.2, 41.7, 27.4, 16.9, 59.8, 24.0, 10.7, 72.5, 17.6]
    Reg → CL:
      run: finetune-reg-cl
      published: [42.9, 21.4, 23.2, 36.0, 31.1, 27.5, 29.0, 44.3, 30.0, 18.8, 64.7, 26.6, 11.5, 77.7, 19.0]
    Interval piano roll:
      run: interval-roll
      published: [28.4, 14.7, 15.3, 19.1, 17.9, 14.8, 13.1, 22.6, 13.8, 8.1, 31.9, 11.6, 5.4, 40.7, 9.0]
