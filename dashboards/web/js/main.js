document.title = 'loopscope';
